# expect: hung lock_cycle
# waits: thread rlock
# at: changed.wait()
import threading

changed, waiting = threading.Condition(), threading.Event()


def worker():
    with changed:
        waiting.set()
        changed.wait()


thread = threading.Thread(target=worker)
thread.start()
waiting.wait()
with changed:
    changed.notify()
    thread.join()
