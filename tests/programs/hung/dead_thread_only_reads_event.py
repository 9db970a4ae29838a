# expect: hung never_signalled
# waits: event
# at: ready.wait()
import threading

ready, reported = threading.Event(), threading.Event()


def report():
    print(ready.is_set())
    reported.set()
    raise OSError("disk full")


threading.Thread(target=report).start()
ready.wait()
