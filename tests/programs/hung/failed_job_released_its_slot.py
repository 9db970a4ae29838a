# expect: hung pool_exhausted
import threading
from concurrent.futures import ThreadPoolExecutor

slots = threading.BoundedSemaphore(1)


def job():
    slots.acquire()
    try:
        int("x")
    finally:
        slots.release()


ThreadPoolExecutor(1).submit(job).exception()
slots.acquire()
slots.acquire()
