"""The racy lines come after a thousand steps that touch nothing shared."""

# expect: failed
import contextlib
import sys
import threading

FIXED = "fixed" in sys.argv[1:]
guard = threading.Lock() if FIXED else contextlib.nullcontext()
totals = {"sum": 0}


def add_up():
    subtotal = 0
    for number in range(500):
        subtotal += number
    with guard:
        before = totals["sum"]
        totals["sum"] = before + subtotal


jobs = [add_up, add_up]
threads = [threading.Thread(target=job) for job in jobs]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert totals["sum"] == 2 * sum(range(500))
