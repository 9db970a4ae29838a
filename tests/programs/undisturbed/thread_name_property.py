"""A Thread subclass computes its name from a job that it has only while it works."""

import threading


class Worker(threading.Thread):
    job = None

    @property
    def name(self):
        return self.job.title

    def run(self):
        done.set()


done = threading.Event()
worker = Worker()
worker.start()
done.wait()
worker.join()
