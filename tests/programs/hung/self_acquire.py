"""One thread takes a plain lock that it already holds; the lock records no owner."""

# expect: hung self_wait
# waits: lock
# at: with lock:
import threading

lock = threading.Lock()


def inner():
    with lock:
        pass


with lock:
    inner()
