"""Each timed readiness call in turn on a silent pipe; every one keeps its timeout in a different argument."""

import ctypes
import os
import select

libc = ctypes.CDLL(None)
reader, writer = os.pipe()
poller, epoller = select.poll(), select.epoll()
poller.register(reader, select.POLLIN)
epoller.register(reader, select.EPOLLIN)

select.select([reader], [], [], 0.12)
poller.poll(120)
epoller.poll(0.12)
timeout = (ctypes.c_long * 2)(0, 120_000_000)
assert libc.ppoll(None, ctypes.c_ulong(0), timeout, None) == 0
assert libc.pselect(0, None, None, None, timeout, None) == 0
