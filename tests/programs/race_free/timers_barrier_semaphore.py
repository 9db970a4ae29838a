"""One timer fires after five seconds, and one of thirty is cancelled in time."""

import threading
import time

fired = threading.Event()
never = threading.Timer(30, lambda: 1 / 0)
never.start()
threading.Timer(5, fired.set).start()
t0 = time.monotonic()
b, s, inside = threading.Barrier(3, timeout=10), threading.BoundedSemaphore(2), []


def work():
    b.wait()
    with s:
        inside.append(1)
        assert len(inside) <= 2
        inside.pop()


threads = [threading.Thread(target=work) for _ in range(3)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert fired.wait(20)
assert time.monotonic() - t0 > 4.5
never.cancel()
