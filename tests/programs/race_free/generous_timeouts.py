"""Waits of a second or two outlast work that takes milliseconds, however the threads are ordered."""

import queue
import threading
import time

q, e = queue.Queue(), threading.Event()


def work():
    total = 0
    for i in range(3000):
        total += i
    time.sleep(0.05)
    q.put(total)
    e.set()


t = threading.Thread(target=work)
t.start()
assert e.wait(2)
assert q.get(timeout=1)
t.join(1)
assert not t.is_alive()
