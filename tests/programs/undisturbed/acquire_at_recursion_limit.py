"""A recursive parser takes a lock at every depth and survives RecursionError."""

import threading

lock = threading.Lock()


def descend():
    lock.acquire()
    try:
        pass
    finally:
        lock.release()
    descend()


try:
    descend()
except RecursionError:
    pass
with lock:
    pass
