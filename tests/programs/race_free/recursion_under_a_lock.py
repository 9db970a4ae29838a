"""A RecursionError unwinds through many `with lock`, and another thread then takes the lock."""

import threading

lock = threading.RLock()


def descend():
    with lock:
        descend()


try:
    descend()
except RecursionError:
    thread = threading.Thread(target=lock.acquire)
    thread.start()
    thread.join()
