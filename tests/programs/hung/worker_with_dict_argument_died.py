# expect: hung worker_exited
# waits: queue_get
# at: channels["out"].put(1 / 0)
import queue
import threading


def work(channels):
    channels["out"].put(1 / 0)


def main():
    channels = {"out": queue.Queue()}
    threading.Thread(target=work, args=(channels,)).start()
    channels["out"].get()


main()
