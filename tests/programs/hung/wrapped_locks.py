"""A cycle of two locks, one behind a contextmanager and one behind a class. An earlier acquire is a false lead."""

# expect: hung lock_cycle
# waits: lock lock
# at: return self.inner.__enter__()
import threading
from contextlib import contextmanager

locks, both = {"a": threading.Lock(), "b": threading.Lock()}, threading.Barrier(2)


@contextmanager
def holding(name):
    with locks[name]:
        yield


class Guard:
    def __init__(self, name):
        self.inner = locks[name]

    def __enter__(self):
        return self.inner.__enter__()

    def __exit__(self, *error):
        return self.inner.__exit__(*error)


def other():
    for _ in range(1):
        with Guard("b"):
            both.wait()
            with holding("a"):
                pass


locks["b"].acquire()
locks["b"].release()
threading.Thread(target=other).start()
try:
    raise KeyError
except KeyError:
    with holding("a"):
        both.wait()
        with Guard("b"):
            pass
