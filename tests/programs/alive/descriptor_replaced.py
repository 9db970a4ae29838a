"""A thread reads a timerfd whose number is then reused for a pipe, so /proc names the wrong file."""

import ctypes
import os
import threading
import time

libc = ctypes.CDLL(None)
timer = libc.timerfd_create(time.CLOCK_MONOTONIC, 0)
assert libc.timerfd_settime(timer, 0, (ctypes.c_long * 4)(0, 0, 0, 600_000_000), None) == 0
thread = threading.Thread(target=os.read, args=(timer, 8))
thread.start()
time.sleep(0.2)
reader, writer = os.pipe()
os.dup2(reader, timer)
thread.join()
