"""A request passes the stop check, and the device is closed before it is counted."""

# expect: failed
import contextlib
import sys
import threading

FIXED = "fixed" in sys.argv[1:]
lock = threading.RLock()
idle = threading.Event()
device = {"users": 1, "stopping": False, "open": True}
found_open = []


def leave():
    with lock:
        device["users"] -= 1
        if device["users"] == 0:
            idle.set()


def request():
    with lock if FIXED else contextlib.nullcontext():
        if device["stopping"]:
            return
        with lock:
            device["users"] += 1
    found_open.append(device["open"])
    leave()


def stop():
    with lock:
        device["stopping"] = True
    leave()
    idle.wait()
    device["open"] = False


jobs = [request, stop]
threads = [threading.Thread(target=job) for job in jobs]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert all(found_open)
