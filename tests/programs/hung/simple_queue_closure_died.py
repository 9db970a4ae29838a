# expect: hung worker_exited
import queue
import threading


def main():
    results = queue.SimpleQueue()

    def compute():
        results.put(int("x"))

    threading.Thread(target=compute).start()
    print(results.get())


main()
