# expect: hung worker_exited
# waits: semaphore
# at: int("x")
import threading

slot = threading.Semaphore()


def work():
    slot.acquire()
    int("x")
    slot.release()


thread = threading.Thread(target=work)
thread.start()
thread.join()
slot.acquire()
