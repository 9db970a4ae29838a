# expect: hung never_signalled
# waits: queue_join
# at: jobs.join()
import queue
import threading

jobs = queue.Queue()


def worker():
    while True:
        if jobs.get():
            jobs.task_done()


threading.Thread(target=worker, daemon=True).start()
jobs.put(0)
jobs.put(1)
jobs.join()
