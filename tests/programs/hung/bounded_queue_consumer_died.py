# expect: hung worker_exited
# waits: queue_put
# at: print(1 / self.inbox.get())
import queue
import threading


class Consumer(threading.Thread):
    def __init__(self):
        super().__init__()
        self.inbox = queue.Queue(1)

    def run(self):
        while True:
            print(1 / self.inbox.get())


consumer = Consumer()
consumer.start()
for number in range(5):
    consumer.inbox.put(number)
