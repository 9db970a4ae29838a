# expect: hung self_wait
# waits: lock
# at: lock.acquire()
import contextlib
import threading

lock = threading.Lock()
lock.acquire()
thread = threading.Thread(target=lock.acquire)
thread.start()
with contextlib.suppress(KeyboardInterrupt):
    lock.acquire()
