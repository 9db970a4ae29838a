# expect: hung worker_exited
# waits: queue_get
# at: results.put(int("x"))
import queue
import threading


def main():
    results = queue.SimpleQueue()

    def compute():
        results.put(int("x"))

    threading.Thread(target=compute).start()
    print(results.get())


main()
