"""Two processes lock two files in opposite orders."""
# expect: hung
# tells: locks `

import fcntl
import sys
import tempfile

from harness import in_processes

FIXED = "fixed" in sys.argv


def move(*names):
    first, second = sorted(names) if FIXED else names
    with open(f"{folder}/{first}", "w") as one, open(f"{folder}/{second}", "w") as other:
        fcntl.flock(one, fcntl.LOCK_EX)
        fcntl.flock(other, fcntl.LOCK_EX)


with tempfile.TemporaryDirectory() as folder:
    in_processes(lambda: move("a", "b"), lambda: move("b", "a"))
