# expect: hung never_signalled
import queue
import threading

jobs, results = queue.Queue(), queue.Queue()


def serve():
    while True:
        x = jobs.get()
        if x:
            results.put(x)


def main():
    threading.Thread(target=serve, daemon=True).start()
    for x in (1, 0):
        jobs.put(x)
        results.get()
    jobs.put(None)


main()
