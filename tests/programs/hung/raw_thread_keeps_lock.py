# expect: hung owner_exited
# waits: lock
# at: _thread.start_new_thread(lambda: (lock.acquire(), taken.set()), ())
import _thread
import threading

lock, taken = threading.Lock(), threading.Event()
_thread.start_new_thread(lambda: (lock.acquire(), taken.set()), ())
taken.wait()
lock.acquire()
