"""The script ends, but a non-daemon thread waits for work; the main thread has no frame in this file."""

# expect: hung exit_blocked
# waits: queue_get
# at: work.get()
import queue
import threading

work = queue.Queue()


def serve():
    while True:
        work.get()


threading.Thread(target=serve).start()
