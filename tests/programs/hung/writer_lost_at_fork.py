# expect: hung lost_at_fork
# waits: condition
# at: if os.fork() == 0:
import os
import threading


class Writer(threading.Thread):
    def __init__(self):
        super().__init__(daemon=True)
        self.changed, self.pending = threading.Condition(), []

    def run(self):
        with self.changed:
            while self.changed.wait_for(lambda: self.pending):
                self.pending.clear()
                self.changed.notify_all()

    def flush(self):
        with self.changed:
            self.pending.append(1)
            self.changed.notify_all()
            self.changed.wait_for(lambda: not self.pending)


writer = Writer()
writer.start()
writer.flush()
if os.fork() == 0:
    writer.flush()
os.wait()
