"""A worker finds its queue empty and exits before work arrives; the thread at fault no longer exists."""

# expect: hung worker_exited
# waits: queue_get
# at: worker.start()
import queue
import threading

requests, replies = queue.Queue(), queue.Queue()


def serve():
    while not requests.empty():
        replies.put(requests.get() ** 2)


worker = threading.Thread(target=serve)
worker.start()
worker.join()
requests.put(3)
replies.get()
