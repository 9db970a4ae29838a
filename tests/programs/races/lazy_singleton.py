"""Two threads both find the instance missing, and each makes one."""

# expect: failed
import contextlib
import sys
import threading

FIXED = "fixed" in sys.argv[1:]
guard = threading.Lock() if FIXED else contextlib.nullcontext()
cache = {}
seen = []


def use():
    with guard:
        if "instance" not in cache:
            cache["instance"] = object()
        seen.append(cache["instance"])


jobs = [use, use]
threads = [threading.Thread(target=job) for job in jobs]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert seen[0] is seen[1]
