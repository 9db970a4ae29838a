# expect: hung lost_at_fork
# waits: pool_result
# at: if os.fork() == 0:
import multiprocessing
import multiprocessing.pool
import os

pool = multiprocessing.pool.ThreadPool(2)
pool.apply(int)
if os.fork() == 0:
    pool.map(abs, [1, 2])
os.wait()
