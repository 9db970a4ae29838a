# expect: hung lock_held_at_fork
# waits: rlock
# at: with lock:
import os
import threading

lock, held = threading.RLock(), threading.Event()


def hold():
    with lock:
        held.set()
        threading.Event().wait()


threading.Thread(target=hold, daemon=True).start()
held.wait()
if os.fork() == 0 and os.fork() == 0:
    lock.acquire()
os.wait()
