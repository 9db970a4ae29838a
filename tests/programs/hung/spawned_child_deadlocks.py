# expect: hung lock_cycle
# waits: thread lock
# at: thread.join()
import multiprocessing
import threading


def child():
    lock = threading.Lock()
    with lock:
        thread = threading.Thread(target=lock.acquire, name="flusher")
        thread.start()
        thread.join()


if __name__ == "__main__":
    process = multiprocessing.get_context("spawn").Process(target=child)
    process.start()
    process.join()
