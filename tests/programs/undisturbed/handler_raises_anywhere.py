"""An alarm's handler raises at any moment. Its exception always arrives, and `with` never loses a lock to it."""

import multiprocessing
import signal
import threading


def ring(number, frame):
    raise TimeoutError


signal.signal(signal.SIGALRM, ring)
shared = multiprocessing.get_context("fork").Lock()._semlock
for turn in range(300):
    lock = threading.Lock()
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.0001 + turn / 1e6)
        while True:
            threading.Lock().acquire()
            with shared:
                lock.locked()
    except TimeoutError:
        if not shared.acquire(False):  # before 3.10 the interpreter itself can lose it
            assert not hasattr(int, "bit_count")
        shared.release()
print("done")
