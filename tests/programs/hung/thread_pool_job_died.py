# expect: hung worker_exited
import threading
from multiprocessing.pool import ThreadPool


def load(done):
    int("x")
    done.set()


def main():
    done = threading.Event()
    ThreadPool(2).apply_async(load, (done,))
    done.wait()


main()
