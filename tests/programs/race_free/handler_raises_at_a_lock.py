"""A signal handler's exception ends a loop of `with lock`, which must leave the lock free."""

import signal
import threading
import time

lock = threading.Lock()


def give_up(number, frame):
    raise TimeoutError


signal.signal(signal.SIGALRM, give_up)
assert signal.getsignal(signal.SIGALRM) is give_up
thread = threading.Thread(target=time.sleep, args=[0.1])
thread.start()
try:
    signal.setitimer(signal.ITIMER_REAL, 0.02)
    while True:
        with lock:
            held = True
except TimeoutError:
    pass
thread.join()
assert not lock.locked()
