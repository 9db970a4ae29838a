"""A child queues work for a worker thread that exists only in its parent; no lock is held."""

# expect: hung lost_at_fork
# waits: queue_get
# at: pid = os.fork()
import os
import queue
import threading

requests, replies = queue.Queue(), queue.Queue()


def serve():
    while True:
        replies.put(requests.get() ** 2)


def square(number):
    requests.put(number)
    return replies.get()


threading.Thread(target=serve, daemon=True).start()
square(3)
pid = os.fork()
if pid == 0:
    square(4)
    os._exit(0)
os.waitpid(pid, 0)
