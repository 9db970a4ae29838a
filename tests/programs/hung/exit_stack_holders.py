# expect: hung lock_cycle
# waits: lock lock
# at: lock.acquire()
import contextlib
import threading


@contextlib.contextmanager
def holding(lock):
    lock.acquire()
    try:
        yield
    finally:
        lock.release()


def work(first, second):
    with contextlib.ExitStack() as stack:
        stack.enter_context(first)
        both.wait()
        stack.enter_context(holding(second))


both, a, b = threading.Barrier(2), threading.Lock(), threading.Lock()
threading.Thread(target=work, args=(a, b)).start()
work(b, a)
