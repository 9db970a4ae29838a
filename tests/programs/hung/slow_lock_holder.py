# expect: timed_out unknown
# waits: sleep
# at: time.sleep(600)
import threading
import time

lock, held = threading.Lock(), threading.Event()


def slow():
    with lock:
        held.set()
        time.sleep(600)


threading.Thread(target=slow).start()
held.wait()
lock.acquire()
