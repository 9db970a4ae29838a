"""A sandbox logs every audited event, and refuses any look at a frame."""

import logging
import os
import sys
import threading
import warnings

warnings.simplefilter("ignore")  # the one about a fork names the process
seen, handler = [], logging.Handler()


def guard(event, arguments):
    handler.acquire()
    seen.append(event)
    handler.release()
    if event.startswith(("sys._", "ctypes.", "object.__getattr__")):
        raise PermissionError(event)


getattr(sys, "addaudithook", id)(guard)
lock = threading.Lock()
lock.acquire()
worker = threading.Thread(target=lock.release)
worker.start()
lock.acquire()
worker.join()
if os.fork() == 0:
    os._exit(0)
os.wait()
print(seen)
