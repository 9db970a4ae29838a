# expect: timed_out unknown
# waits: sleep
# at: time.sleep(600)
import multiprocessing
import time


def consume(jobs):
    time.sleep(600)
    jobs.get()


context = multiprocessing.get_context("fork")
jobs = context.Queue(1)
context.Process(target=consume, args=(jobs,)).start()
jobs.put(1)
jobs.put(2)
