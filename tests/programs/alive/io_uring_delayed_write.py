"""The kernel itself writes to the pipe after an io_uring timeout; no thread, timer or signal shows it."""

import ctypes
import mmap
import os
import struct
import sys

libc = ctypes.CDLL(None)
parameters = (ctypes.c_uint * 30)()
ring = libc.syscall(425, 2, parameters)  # io_uring_setup
if ring < 0:
    sys.exit(0)  # io_uring is disabled here
tail, array = parameters[11], parameters[16]
queue = mmap.mmap(ring, array + 8)
entries = mmap.mmap(ring, 128, offset=0x10000000)

reader, writer = os.pipe()
delay, byte = (ctypes.c_long * 2)(0, 300_000_000), ctypes.c_char(b"x")
TIMEOUT, WRITE, HARDLINK = 11, 23, 8
struct.pack_into("BBHiQQI", entries, 0, TIMEOUT, HARDLINK, 0, -1, 0, ctypes.addressof(delay), 1)
struct.pack_into("BBHiQQI", entries, 64, WRITE, 0, 0, writer, 0, ctypes.addressof(byte), 1)
struct.pack_into("II", queue, array, 0, 1)
struct.pack_into("I", queue, tail, 2)
assert libc.syscall(426, ring, 2, 0, 0, None, ctypes.c_long(0)) == 2  # io_uring_enter
assert os.read(reader, 1) == b"x"
