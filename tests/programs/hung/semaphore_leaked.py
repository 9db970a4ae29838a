# expect: hung pool_exhausted
# waits: semaphore
# at: slots.acquire()
import threading

slots = threading.BoundedSemaphore(2)
for _ in range(3):
    slots.acquire()
