"""Append to the journal, describe exceptions, and keep the agent's own failures from the program."""
