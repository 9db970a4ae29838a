"""A POSIX timer sends SIGUSR1 to a thread in an untimed lock wait; watching SIGALRM alone misses it."""

import ctypes
import signal
import threading
import time

librt = ctypes.CDLL("librt.so.1")
lock = threading.Lock()
lock.acquire()
signal.signal(signal.SIGUSR1, lambda *_: lock.release())

event = (ctypes.c_int * 16)(0, 0, signal.SIGUSR1, 0)  # struct sigevent, SIGEV_SIGNAL
timer = ctypes.c_void_p()
assert librt.timer_create(time.CLOCK_MONOTONIC, event, ctypes.byref(timer)) == 0
assert librt.timer_settime(timer, 0, (ctypes.c_long * 4)(0, 0, 0, 300_000_000), None) == 0
lock.acquire()
