# expect: hung lock_cycle
import queue
import threading

a, b = queue.Queue(1), queue.Queue(1)


def stage():
    while True:
        b.put(a.get())


def main():
    threading.Thread(target=stage, daemon=True).start()
    for i in range(9):
        a.put(i)
    for _ in range(9):
        b.get()


main()
