# expect: hung lost_at_fork
# waits: future
# at: if os.fork() == 0:
import concurrent.futures
import os

pool = concurrent.futures.ThreadPoolExecutor(1)
pool.submit(int).result()
if os.fork() == 0:
    pool.submit(int).result()
os.wait()
