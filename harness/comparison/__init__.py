"""What the runs of several builds say together."""
