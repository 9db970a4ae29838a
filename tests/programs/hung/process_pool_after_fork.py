# expect: hung lost_at_fork
import concurrent.futures
import multiprocessing
import os

pool = concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("fork"))
pool.submit(int).result()
if os.fork() == 0:
    pool.submit(int).result()
os.wait()
