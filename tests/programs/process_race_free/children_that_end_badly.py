"""A child that raises, one that is killed while it waits, and one that becomes another program are all expected."""

import multiprocessing
import os
import signal
import time

context = multiprocessing.get_context("fork")
targets = [lambda: 1 / 0, context.Event().wait, lambda: os.execvp("true", ["true"]), lambda: time.sleep(600)]
workers = [context.Process(target=target) for target in targets]
for worker in workers:
    worker.start()
workers[1].kill()
workers[3].join(5)
workers[3].terminate()
for worker in workers:
    worker.join()
assert [worker.exitcode for worker in workers] == [1, -signal.SIGKILL, 0, -signal.SIGTERM]
