"""A pool worker is killed mid-task and quietly replaced; the pool looks healthy but the result is lost."""

# expect: hung worker_exited
# waits: pool_result
# at: with multiprocessing.get_context("fork").Pool(2) as pool:
import multiprocessing
import os
import signal


def die():
    os.kill(os.getpid(), signal.SIGKILL)


with multiprocessing.get_context("fork").Pool(2) as pool:
    pool.apply(die)
