"""A short alarm is re-armed before each identical wait; asked just as it expires, the timer reads as unset."""

import signal
import threading
import time

lock = threading.Lock()
lock.acquire()
signal.signal(signal.SIGALRM, lambda *_: lock.release())
deadline = time.monotonic() + 0.3
while time.monotonic() < deadline:
    signal.setitimer(signal.ITIMER_REAL, 0.02)
    lock.acquire()
