"""A reader spins on a flag that is set too early; a scheduler must not let the spin starve the writer."""

# expect: failed
import sys
import threading

FIXED = "fixed" in sys.argv[1:]
box = {"ready": False, "value": None}
views = []


def read():
    while not box["ready"]:
        pass
    views.append(box["value"])


def write():
    if FIXED:
        box["value"] = 7
    box["ready"] = True
    box["value"] = 7


jobs = [read, write]
threads = [threading.Thread(target=job) for job in jobs]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert views == [7]
