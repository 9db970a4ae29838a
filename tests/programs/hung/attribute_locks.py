# expect: hung lock_cycle
# waits: rlock rlock
# at: with other.lock:
import threading


class Account:
    def __init__(self):
        self.lock = threading.RLock()

    def pay(self, other):
        with self.lock:
            both.wait()
            with other.lock:
                pass


both = threading.Barrier(2)
a, b = Account(), Account()
threading.Thread(target=a.pay, args=(b,)).start()
b.pay(a)
