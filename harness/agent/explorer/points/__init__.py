"""Where in Python code a switch may fall, and how a thread is stopped there."""
