# expect: hung lost_at_fork
# waits: future
# at: if os.fork() == 0:
import concurrent.futures
import multiprocessing
import os

pool = concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("fork"))
pool.submit(int).result()
if os.fork() == 0:
    pool.submit(int).result()
os.wait()
