# expect: hung self_wait
import os
import signal
import threading
import time

stopped = threading.Event()


def on_term(*a):
    stopped.wait()


signal.signal(signal.SIGUSR1, on_term)


def serve():
    os.kill(os.getpid(), signal.SIGUSR1)
    time.sleep(0.1)
    stopped.set()


serve()
