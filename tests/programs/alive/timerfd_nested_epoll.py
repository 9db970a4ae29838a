"""An untimed epoll watches an epoll that watches a timerfd whose number now names a harmless pipe."""

import ctypes
import os
import select
import time

libc = ctypes.CDLL(None)
timer = libc.timerfd_create(time.CLOCK_MONOTONIC, 0)
assert libc.timerfd_settime(timer, 0, (ctypes.c_long * 4)(0, 0, 0, 300_000_000), None) == 0
inner, outer = select.epoll(), select.epoll()
inner.register(timer, select.EPOLLIN)
outer.register(inner, select.EPOLLIN)

keep_alive = os.dup(timer)
reader, writer = os.pipe()
os.dup2(reader, timer)  # epoll keeps the file, but still lists the old number
assert outer.poll()
