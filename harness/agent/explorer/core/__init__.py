"""Actors, their operations, the scheduler and virtual time. It knows nothing of hooks, tracing, processes or files."""
