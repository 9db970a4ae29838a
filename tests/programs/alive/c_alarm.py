"""C code arms alarm() and installs a C handler, so wrapping Python's signal module sees nothing."""

import ctypes
import signal

libc = ctypes.CDLL(None)
semaphore = ctypes.create_string_buffer(64)
libc.sem_init(semaphore, 0, 0)
libc.signal(signal.SIGALRM, libc.getpid)  # any harmless C function
libc.siginterrupt(signal.SIGALRM, 1)
libc.ualarm(300_000, 0)
assert libc.sem_wait(semaphore) == -1  # interrupted
