"""A deadlock beside a heartbeat thread, which can get at neither lock."""

# expect: hung lock_cycle
# waits: lock lock
# at: second.acquire()
import threading
import time

a, b = threading.Lock(), threading.Lock()
both_hold_one = threading.Barrier(2)


def beat():
    while True:
        time.sleep(0.2)


def take(first, second):
    with first:
        both_hold_one.wait()
        second.acquire()


threading.Thread(target=beat, daemon=True).start()
threading.Thread(target=take, args=(a, b)).start()
take(b, a)
