# expect: hung self_wait
# waits: lock
# at: signal.signal(signal.SIGUSR1, lambda *_: lock.acquire())
import os
import signal
import threading
import time

lock = threading.Lock()
signal.signal(signal.SIGUSR1, lambda *_: lock.acquire())
with lock:
    os.kill(os.getpid(), signal.SIGUSR1)
    time.sleep(0.01)
