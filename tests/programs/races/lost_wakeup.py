"""The flag is read outside the lock, so the notification can come before the wait."""

# expect: hung
import sys
import threading

FIXED = "fixed" in sys.argv[1:]
changed = threading.Condition()
state = {"ready": False}


def consume():
    if FIXED:
        with changed:
            changed.wait_for(lambda: state["ready"])
    elif not state["ready"]:
        with changed:
            changed.wait()


def produce():
    with changed:
        state["ready"] = True
        changed.notify()


jobs = [produce, consume]
threads = [threading.Thread(target=job) for job in jobs]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
