"""An untimed read on a timerfd; the deadline is in the descriptor, not in the system call."""

import ctypes
import os
import time

libc = ctypes.CDLL(None)
timer = libc.timerfd_create(time.CLOCK_MONOTONIC, 0)
assert libc.timerfd_settime(timer, 0, (ctypes.c_long * 4)(0, 0, 0, 300_000_000), None) == 0
os.read(timer, 8)
