# expect: timed_out unknown
# waits: queue_get
# at: results.get()
import queue
import threading
import time

results = queue.Queue()


def broken():
    results.put(1 / 0)


def slow():
    time.sleep(600)
    results.put(1)


threading.Thread(target=broken).start()
threading.Thread(target=slow).start()
results.get()
