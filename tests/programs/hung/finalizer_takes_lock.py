# expect: hung self_wait
# waits: lock
# at: with lock:
import threading

lock = threading.Lock()


class Handle:
    def __del__(self):
        with lock:
            pass


with lock:
    Handle()
