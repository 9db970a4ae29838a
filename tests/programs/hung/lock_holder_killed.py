# expect: hung owner_exited
# waits: shared_lock
# at: with lock:
import multiprocessing
import os
import signal


def child():
    with lock:
        os.kill(os.getpid(), signal.SIGKILL)


context = multiprocessing.get_context("fork")
lock = context.Lock()
process = context.Process(target=child)
process.start()
process.join()
lock.acquire()
