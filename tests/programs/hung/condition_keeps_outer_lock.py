# expect: hung lock_cycle
# waits: condition lock
# at: with outer, ready:
import threading

outer, ready, inside = threading.Lock(), threading.Condition(), threading.Event()


def producer():
    inside.wait()
    with outer, ready:
        ready.notify()


threading.Thread(target=producer).start()
with outer, ready:
    inside.set()
    ready.wait()
