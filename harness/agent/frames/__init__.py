"""Read frames and the objects in them, without running any of the program's code."""
