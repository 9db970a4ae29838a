"""Two transfers lock the same two accounts in opposite orders."""

# expect: hung
import sys
import threading

FIXED = "fixed" in sys.argv[1:]
locks = {"a": threading.Lock(), "b": threading.Lock()}
balance = {"a": 10, "b": 10}


def transfer(source, target):
    first, second = sorted([source, target]) if FIXED else (source, target)
    with locks[first], locks[second]:
        balance[source] -= 1
        balance[target] += 1


jobs = [lambda: transfer("a", "b"), lambda: transfer("b", "a")]
threads = [threading.Thread(target=job) for job in jobs]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert balance == {"a": 10, "b": 10}
