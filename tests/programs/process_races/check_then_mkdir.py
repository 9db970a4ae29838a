"""Two forked workers both find no cache folder, and the second one's mkdir fails."""
# expect: failed FileExistsError
# tells: finds no `cache`

import multiprocessing
import os
import sys
import tempfile

FIXED = "fixed" in sys.argv


def prepare(cache):
    if not os.path.isdir(cache):
        os.makedirs(cache, exist_ok=FIXED)


with tempfile.TemporaryDirectory() as folder:
    context = multiprocessing.get_context("fork")
    workers = [context.Process(target=prepare, args=(f"{folder}/cache",)) for _ in range(2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0, 0]
