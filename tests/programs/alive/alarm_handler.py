"""A SIGALRM handler frees the lock that the only thread waits on; the pending alarm is not in /proc."""

import signal
import threading

lock = threading.Lock()
lock.acquire()
signal.signal(signal.SIGALRM, lambda *_: lock.release())
signal.setitimer(signal.ITIMER_REAL, 0.3)
lock.acquire()
