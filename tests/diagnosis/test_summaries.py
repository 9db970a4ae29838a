"""What a cause says of real programs: who has a slot, which lock is which, and what a pool has kept to itself."""

LEAK = """
import queue

class Connection:
    def __init__(self, pool):
        self.pool = pool

    def close(self):
        self.pool.release()

class Pool:
    def __init__(self):
        self.free = queue.Queue()
        self.release()

    def acquire(self):
        self.free.get()
        return Connection(self)

    def release(self):
        self.free.put(None)

def open_report(pool):
    return pool.acquire()

def count_users(pool):
    report = open_report(pool)
    pool.acquire()

count_users(Pool())
"""
TRANSFER = """
import threading

def transfer(source, target):
    with source:
        both.wait()
        with target:
            pass

both, locks = threading.Barrier(2), iter([threading.Lock(), threading.Lock()])

def main(first, second):
    threading.Thread(target=transfer, args=(first, second)).start()
    transfer(second, first)

main(*locks)
"""
FAILING_JOB = """
import gc, weakref
from concurrent.futures import ThreadPoolExecutor

class Loud(Exception):
    def __str__(self):
        calls.append(self)

def job(argument):
    raise Loud(argument)

gc.disable()
calls, argument = [], Loud()
watched = weakref.ref(argument)
with ThreadPoolExecutor(1) as pool:
    future = pool.submit(job, argument)
assert type(future.exception()) is Loud
del argument, future
assert watched() is None and not calls
"""


def run(project, source):
    project.write("program.py", source)
    return project.harness("run", "program.py")


def test_an_exhausted_pool_names_the_variable_and_the_call_that_took_its_slot(project):
    done = run(project, LEAK)
    assert done.cause == "pool_exhausted"
    assert all(name in done.result["cause"]["summary"] for name in ("`report`", "open_report", "count_users"))


def test_two_locks_do_not_share_a_name(project):
    done = run(project, TRANSFER)
    assert {thread["wait"]["name"] for thread in done.result["processes"][0]["threads"]} == {"target", "target #2"}


def test_noting_a_failed_job_keeps_nothing_alive_and_runs_none_of_its_code(project):
    assert run(project, FAILING_JOB).outcome == "passed"
