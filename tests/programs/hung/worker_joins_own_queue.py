# expect: hung self_wait
# waits: queue_join
# at: jobs.put(lambda: jobs.join())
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
