"""Threads take a lock as fast as they can, and the main thread forks until a child inherits it held."""

# expect: hung lock_held_at_fork
# waits: lock
# at: with lock:
import os
import threading

lock, stop = threading.Lock(), []


def work():
    pass


def hammer():
    while not stop:
        with lock:
            work()


while True:
    workers = [threading.Thread(target=hammer) for _ in range(2)]
    for worker in workers:
        worker.start()
    if os.fork() == 0:
        with lock:
            os._exit(0)
    stop.append(True)
    for worker in workers:
        worker.join()
    stop.clear()
    os.wait()
