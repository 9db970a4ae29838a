"""Two forks add to a byte of shared memory."""
# expect: failed AssertionError
# tells: writes shared memory

import contextlib
import mmap
import multiprocessing
import sys

from harness import in_processes

FIXED = "fixed" in sys.argv
view = memoryview(mmap.mmap(-1, 1))
guard = multiprocessing.get_context("fork").Lock() if FIXED else contextlib.nullcontext()


def add():
    with guard:
        view[0] += 1


in_processes(add, count=2)
assert view[0] == 2
