"""Two threads take two locks in opposite orders; the main thread only joins and is not in the cycle."""

# expect: hung lock_cycle
# waits: lock lock
# at: with second:
import threading

a, b = threading.Lock(), threading.Lock()
both_hold_one = threading.Barrier(2)


def take(first, second):
    with first:
        both_hold_one.wait()
        with second:
            pass


threads = [threading.Thread(target=take, args=pair) for pair in ((a, b), (b, a))]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
