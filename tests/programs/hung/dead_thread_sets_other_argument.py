# expect: hung never_signalled
# waits: event
# at: ready.wait()
import threading


def report(ready, reported):
    reported.set()
    raise OSError(ready.is_set())


def main():
    ready, reported = threading.Event(), threading.Event()
    threading.Thread(target=report, args=(ready, reported)).start()
    ready.wait()


main()
