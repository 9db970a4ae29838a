"""Two threads add one to a counter; the read and the write are on one line."""

# expect: failed
import contextlib
import sys
import threading

FIXED = "fixed" in sys.argv[1:]


class Counter:
    value = 0


counter = Counter()
guard = threading.Lock() if FIXED else contextlib.nullcontext()


def add_one():
    with guard:
        counter.value += 1


jobs = [add_one, add_one]
threads = [threading.Thread(target=job) for job in jobs]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert counter.value == 2
