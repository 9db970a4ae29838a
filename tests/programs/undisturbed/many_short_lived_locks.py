"""Many locks are made, used and dropped; their memory comes back."""

import sys
import threading

before = sys.getallocatedblocks()
locks = [threading.Lock() for _ in range(200_000)]
for lock in locks:
    with lock:
        pass
del locks, lock
for _ in range(1000):
    with threading.Lock():
        pass
assert sys.getallocatedblocks() - before < 50_000, sys.getallocatedblocks() - before
