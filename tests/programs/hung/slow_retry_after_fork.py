# expect: timed_out unknown
# waits: queue_get
# at: results.get()
import os
import queue
import threading
import time

results = queue.Queue()


def produce():
    time.sleep(600)
    results.put(1)


threading.Thread(target=produce, daemon=True).start()
if os.fork() == 0:
    threading.Thread(target=produce).start()
    results.get()
os.wait()
