"""An epoll lists a timer under a number that an eventfd has by now. The two share one inode."""

import ctypes
import os
import select

libc, poller = ctypes.CDLL(None), select.epoll()
timer = libc.timerfd_create(1, 0)
poller.register(timer, select.EPOLLIN)
libc.timerfd_settime(timer, 0, (ctypes.c_long * 4)(0, 0, 1, 0), None)
os.dup(timer)
os.dup2(os.eventfd(0), timer)
assert poller.poll()
