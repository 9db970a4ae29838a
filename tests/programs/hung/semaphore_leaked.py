# expect: hung never_signalled
import threading

slots = threading.BoundedSemaphore(2)
for _ in range(3):
    slots.acquire()
