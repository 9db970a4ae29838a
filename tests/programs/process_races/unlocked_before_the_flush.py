"""A writer releases its file lock while its line is still in the buffer, so the next one counts too few."""
# expect: failed AssertionError
# tells: writes `tickets`

import fcntl
import sys
import tempfile

from harness import in_processes

FIXED = "fixed" in sys.argv


def take_a_ticket():
    with open(f"{folder}/tickets", "a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        number = len(file.readlines())
        file.write("taken\n")
        if FIXED:
            file.flush()
        fcntl.flock(file, fcntl.LOCK_UN)
    return number


with tempfile.TemporaryDirectory() as folder:
    assert sorted(in_processes(take_a_ticket, count=2)) == [0, 1]
