# expect: hung never_signalled
import queue
import threading


class WorkerPool:
    def __init__(self):
        self.tasks, self.results = queue.Queue(), queue.Queue()
        threading.Thread(target=self.run, daemon=True).start()

    def run(self):
        while True:
            self.tasks.get()

    def put(self, x):
        self.tasks.put(x)

    def get(self):
        return self.results.get()


p = WorkerPool()
p.put(1)
p.get()
