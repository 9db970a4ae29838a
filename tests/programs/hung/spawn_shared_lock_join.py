# expect: hung lock_cycle
# waits: process shared_lock
# at: with lock:
import multiprocessing


def child(lock):
    with lock:
        pass


if __name__ == "__main__":
    context = multiprocessing.get_context("spawn")
    lock = context.Lock()
    with lock:
        process = context.Process(target=child, args=(lock,))
        process.start()
        process.join()
