# expect: hung pool_exhausted
import contextlib
import queue
import threading

free, both = queue.Queue(), threading.Barrier(2)
for _ in range(2):
    free.put(object())


@contextlib.contextmanager
def connection():
    c = free.get()
    try:
        yield c
    finally:
        free.put(c)


def audit():
    with connection():
        pass


def pay():
    with connection():
        both.wait()
        audit()


threading.Thread(target=pay).start()
pay()
