"""Both threads wait out a two-second back-off, then race; real sleeps would make a search take hours."""

# expect: failed
import contextlib
import sys
import threading
import time

FIXED = "fixed" in sys.argv[1:]
guard = threading.Lock() if FIXED else contextlib.nullcontext()
token = {"stale": True}
refreshes = []


def refresh():
    time.sleep(2)
    with guard:
        if token["stale"]:
            refreshes.append(1)
            token["stale"] = False


jobs = [refresh, refresh]
threads = [threading.Thread(target=job) for job in jobs]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert len(refreshes) == 1
