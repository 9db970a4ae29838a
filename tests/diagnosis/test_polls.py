"""A loop that polls in vain gets its cause, and a slow one gets none. The benchmark `polls` runs every case."""

import os
import sys

import pytest

from ci.benchmarks.polls import cases

CASES = {case.title: case for case in [*cases("stuck"), *cases("healthy")]}
EVERY = 1 if os.environ.get("HARNESS_TEST_EVERY_CASE") else 23

RETRIES = """
import threading
one, two, both = threading.Lock(), threading.Lock(), threading.Barrier(2)
def take(first, second):
    with first:
        both.wait()
        while not second.acquire(timeout=0.05):
            pass
threading.Thread(target=take, args=(two, one)).start()
take(one, two)
"""
SUITE = """
import logging, sys, threading, time
import pytest
class Server:
    started = False
    def run(self):
        if not self.started:
            sys.exit(1)
        self.started = True
def beat():
    while True:
        logging.getLogger().warning("alive")
        time.sleep(0.1)
@pytest.fixture
def server():
    made = Server()
    for target in (made.run, beat):
        threading.Thread(target=target, daemon=True).start()
    return made
def test_another():
    assert not getattr(Server(), "started")
def test_start(server):
    while not server.started:
        time.sleep(0.01)
"""
# Each hook leaves a file if it runs on top of the agent's frames.
WITH_TRAPS = """
import collections, enum, queue, sys, threading, time
def trap(result):
    def hook(*_):
        frame = sys._getframe()
        while frame:
            if frame.f_globals["__name__"].startswith("_harness_agent.snapshot"):
                open("trapped", "a").write(f"{frame}\\n")
            frame = frame.f_back
        return result
    return hook
def made(*bases, **results):
    return type("Trap", bases, {f"__{name}__": trap(result) for name, result in results.items()})
class Lazy:
    ready = property(trap(False))
    __getattr__ = trap(False)
class Jobs(queue.Queue):
    _qsize = trap(0)
    def _init(self, _):
        self.queue = made(len=0)()
class State(enum.Enum):
    NEW = 1
    __hash__ = trap(1)
falsy, empty = made(bool=False)(), made(list, len=0, iter=iter(()))()
unequal, differing = made(eq=False)(), made(ne=False)()
table, hidden, jobs, lazy = {made(hash=hash("key"), eq=False)(): 1}, made(getattribute=False)(), Jobs(), Lazy()
rows, place, counts = [0], made(index=0)(), made(dict, missing=0)()
def poll(test):
    while not test():
        time.sleep(0.05)
for test in (
    lambda: falsy or len(empty) or any(empty) or unequal == 1 or differing != 1 or 1 in [unequal],
    lambda: "key" in table or table.get("key") or State.NEW in table or counts["key"] or rows[place],
    lambda: hidden.ready or lazy.ready or lazy.other or getattr(lazy, "other") or not jobs.empty(),
):
    threading.Thread(target=poll, args=(test,), daemon=True).start()
done = threading.Event()
poll(done.is_set)
"""


def check(side_by_side, python, titles):
    def one(project, title):
        case = CASES[title]
        done = project.run_source(case.source, "--timeout", "2", "--build", python)
        assert done.cause == case.cause
        assert all(name in done.result["cause"]["summary"] for name in case.names)

    side_by_side(one, titles)


def test_only_a_loop_that_polls_in_vain_gets_a_cause(side_by_side):
    check(side_by_side, sys.executable, list(CASES)[::EVERY])


@pytest.mark.parametrize("version", ["3.8", "3.15"])
def test_on_other_interpreters(side_by_side, python, version):
    check(side_by_side, python(version), list(CASES)[int(version[2:]) % EVERY :: max(2 * EVERY - 1, 1)])


def test_a_cycle_of_retries_is_named_before_the_deadline(project):
    done = project.run_source(RETRIES, "--stall", "0.5", "--timeout", "3")
    assert "Cause (lock_cycle)" in done.err


def test_pytests_own_hold_on_tests_and_fixtures_hides_no_cause(project):
    done = project.pytest("--harness-watch", "--timeout", "2", project.write("test_server.py", SUITE))
    assert "Cause (worker_exited)" in done.out


def test_a_loop_is_read_without_running_the_programs_code(project):
    done = project.run_source(WITH_TRAPS, "--timeout", "2")
    assert "polls for Event `done`" in done.result["cause"]["summary"]
    assert not (project.folder / "trapped").exists(), (project.folder / "trapped").read_text()
