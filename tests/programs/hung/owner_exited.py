"""A thread ends while it holds a lock; from outside this looks the same as a self-acquire."""

# expect: hung owner_exited
# waits: lock
# at: lock.acquire()
import threading

lock = threading.Lock()


def forget_to_release():
    lock.acquire()


owner = threading.Thread(target=forget_to_release)
owner.start()
owner.join()
lock.acquire()
