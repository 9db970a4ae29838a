"""A woken consumer does not look again, and another has taken the item."""

# expect: failed
import sys
import threading

FIXED = "fixed" in sys.argv[1:]
changed = threading.Condition()
items = []
taken = []


def consume():
    with changed:
        while not items:
            changed.wait()
            if not FIXED:
                break
        taken.append(items.pop())


def produce():
    for item in range(2):
        with changed:
            items.append(item)
            changed.notify()


jobs = [produce, consume, consume]
threads = [threading.Thread(target=job) for job in jobs]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert sorted(taken) == [0, 1]
