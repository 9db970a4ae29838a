"""Each timed futex wait in turn; they differ from a deadlock only by one pointer argument."""

import ctypes
import multiprocessing
import threading
import time

lock = threading.Lock()
lock.acquire()
assert not lock.acquire(timeout=0.15)
assert not multiprocessing.get_context("fork").Semaphore(0).acquire(timeout=0.15)

libc = ctypes.CDLL(None)
mutex = ctypes.create_string_buffer(64)
seconds, nanoseconds = divmod(time.time_ns() + 150_000_000, 10**9)
libc.pthread_mutex_lock(mutex)
assert libc.pthread_mutex_timedlock(mutex, (ctypes.c_long * 2)(seconds, nanoseconds)) != 0
