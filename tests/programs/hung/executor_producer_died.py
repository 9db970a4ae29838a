# expect: hung worker_exited
# waits: queue_get
# at: results.put(1 / 0)
import concurrent.futures
import queue

results = queue.Queue()


def produce():
    results.put(1 / 0)


with concurrent.futures.ThreadPoolExecutor(1) as pool:
    pool.submit(produce)
    results.get()
