# expect: timed_out unknown
# waits: sleep
import concurrent.futures
import time

pool = concurrent.futures.ThreadPoolExecutor(2)
pool.submit(lambda: 1 / 0)
pool.submit(time.sleep, 600)
