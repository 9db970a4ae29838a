"""A signal arrives while the main thread may be parked."""

import os
import signal
import threading
import time

e = threading.Event()
got = []
signal.signal(signal.SIGUSR1, lambda *a: got.append(1))


def work():
    os.kill(os.getpid(), signal.SIGUSR1)
    e.set()


t = threading.Thread(target=work)
t.start()
e.wait()
t.join()
while not got:
    time.sleep(0.01)
