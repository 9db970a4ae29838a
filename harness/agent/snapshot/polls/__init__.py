"""Find out what a loop that polls is waiting for, so that it can be described like any other wait."""
