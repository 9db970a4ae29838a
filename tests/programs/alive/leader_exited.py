"""A child's main thread exits while another goes on, so the whole process reads as a zombie."""

import ctypes
import os
import threading
import time


def finish():
    time.sleep(0.3)
    os._exit(0)


libc = ctypes.CDLL(None)
pid = os.fork()
if pid == 0:
    threading.Thread(target=finish).start()
    libc.pthread_exit(None)
assert os.waitpid(pid, 0)[1] == 0
