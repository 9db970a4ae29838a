# expect: hung never_signalled
# waits: event
# at: service.ready.wait()
import threading


class Service:
    def __init__(self):
        self.ready, self.flushed = threading.Event(), threading.Event()

    def flush(self):
        self.flushed.set()
        raise OSError("disk full")


service = Service()
threading.Thread(target=service.flush).start()
service.ready.wait()
