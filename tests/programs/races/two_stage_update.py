"""Two values that belong together are guarded by two locks; six writers hide the one reader."""

# expect: failed
import sys
import threading

FIXED = "fixed" in sys.argv[1:]
first_lock = threading.RLock()
second_lock = threading.RLock()
state = {"first": 0, "second": 0}
views = []


def write():
    with first_lock:
        state["first"] = 1
        if FIXED:
            with second_lock:
                state["second"] = 2
    with second_lock:
        state["second"] = 2


def read():
    with first_lock:
        first = state["first"]
    with second_lock:
        views.append((first, state["second"]))


jobs = [write] * 6 + [read]
threads = [threading.Thread(target=job) for job in jobs]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert views[0] != (1, 0)
