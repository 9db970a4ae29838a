"""The standard pools and queues have threads of their own beside their processes."""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor


def consume(jobs, results, everyone):
    everyone.wait(60)
    for job in iter(jobs.get, None):
        results.put(job * 2)


if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1] if sys.argv[1:] else "fork")
    with ProcessPoolExecutor(2, context) as pool:
        assert list(pool.map(abs, [-1, -2], timeout=60)) == [1, 2]
    jobs, results, everyone = context.Queue(1), context.Queue(), context.Barrier(2)
    workers = [context.Process(target=consume, args=(jobs, results, everyone)) for _ in range(2)]
    for worker in workers:
        worker.start()
    for job in (1, 2, None, None):
        jobs.put(job)
    assert sorted(results.get(timeout=60) for _ in range(2)) == [2, 4]
    for worker in workers:
        worker.join()
