"""The proof beside heartbeats rests on this: what it understands never makes the garbage collector run."""

import sys

import pytest

from harness.agent import wire

HEADER = """
import asyncio, gc, queue, threading, time
def drift(beats):
    gc.collect()
    gc.disable()
    counts = [gc.get_count()[0] for _ in beats]
    return max(counts) - counts[0]
async def drift_of_task(sleep):
    gc.collect()
    gc.disable()
    counts = []
    for _ in range(600):
        counts.append(gc.get_count()[0])
        await sleep(1e-5)
    assert max(counts) - counts[0] < 200, counts
"""
THREAD = """
stop, condition, jobs = threading.Event(), threading.Condition(), queue.Queue()
def beats():
    for _ in range(600):
        yield
        time.sleep(1e-6)
        stop.wait(1e-6)
        with condition:
            condition.wait(1e-6)
        try:
            jobs.get(timeout=1e-5)
        except queue.Empty:
            pass
assert drift(beats()) < 200
asyncio.run(drift_of_task(asyncio.sleep))
"""
OTHER_LOOPS = """
import anyio, trio, uvloop
trio.run(drift_of_task, trio.sleep)
anyio.run(drift_of_task, anyio.sleep, backend="trio")
anyio.run(drift_of_task, anyio.sleep)
uvloop.run(drift_of_task(asyncio.sleep))
"""


def run_with_the_agent(project, python, source):
    """Without the harness, whose questions would add to the count."""
    env = {"PYTHONPATH": wire.BOOT_FOLDER, wire.FOLDER_VARIABLE: project.folder}
    return project.call([python, project.write("program.py", HEADER + source)], env=env).status


@pytest.mark.parametrize("version", ["3.7", "3.9", "3.11", "3.12", "3.13", "3.14", "3.15"])
def test_waits_of_the_standard_library(project, python, version):
    assert run_with_the_agent(project, python(version), THREAD) == 0


def test_sleeps_of_other_event_loops(project):
    assert run_with_the_agent(project, sys.executable, OTHER_LOOPS) == 0
