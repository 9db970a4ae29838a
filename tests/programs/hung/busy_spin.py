"""Spins on a flag that nobody sets; it never sleeps, so it cannot be told from a long computation."""

# expect: timed_out unknown
import threading

ready = threading.Event()
while not ready.is_set():
    pass
