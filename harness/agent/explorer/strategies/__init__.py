"""The algorithms that make a schedule's choices, one in each file. `mix.py` says how often each gets a turn."""
