# expect: hung self_wait
import queue
import threading

jobs = queue.Queue()


def worker():
    while True:
        jobs.get()()
        jobs.task_done()


threading.Thread(target=worker, daemon=True).start()
jobs.put(lambda: jobs.join())
jobs.join()
