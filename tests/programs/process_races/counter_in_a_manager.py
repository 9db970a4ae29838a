"""`+=` on a Manager's dictionary is one request to read and another to write."""
# expect: failed AssertionError
# tells: `__setitem__` of a Manager's dict

import contextlib
import multiprocessing
import sys

FIXED = "fixed" in sys.argv


def visit(counts, guard):
    with guard:
        counts["visits"] += 1


context = multiprocessing.get_context("fork")
with context.Manager() as manager:
    counts, guard = manager.dict(visits=0), context.Lock() if FIXED else contextlib.nullcontext()
    workers = [context.Process(target=visit, args=(counts, guard)) for _ in range(2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert counts["visits"] == 2
