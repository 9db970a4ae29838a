"""Make a step of each operation in which processes may meet, and make those that block wait in the scheduler.

These hooks are installed only in a search whose program has turned out to start Python processes.
"""
