"""An audit hook hands every event to a queue, as security monitors do."""

import queue
import sys
import threading

events = queue.Queue()
getattr(sys, "addaudithook", id)(lambda name, arguments: events.put(name))
lock = threading.Lock()
with lock:
    pass
worker = threading.Thread(target=events.put, args=("done",))
worker.start()
worker.join()
