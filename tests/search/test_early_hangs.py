"""A hang that the scheduler sees is confirmed without sitting out the deadline, and a program that recovers passes."""

import pytest

# In both programs the heartbeat could end the wait, so there is no proof.
FORKS = """
import os, signal, threading, time

lock, children = threading.Lock(), []

def beat():
    for beats in range(10**9):
        time.sleep(0.5)
        if beats == {patience}:
            os.kill(children[0], signal.SIGKILL)

threading.Thread(target=beat, daemon=True).start()
lock.acquire()
children.append(os.fork())
if not children[0]:
    signal.alarm({alarm})
    lock.acquire()
os.waitpid(children[0], 0)
"""
POLLS = """
import os, threading, time

first, second = threading.Lock(), threading.Lock()

def take(one, other):
    with one:
        time.sleep(1)
        with other:
            pass

def beat():
    for _ in range(10**9):
        time.sleep(1)
        if os.path.exists("stop"):
            os._exit(0)

threading.Thread(target=beat, daemon=True).start()
threading.Thread(target=take, args=(first, second)).start()
take(second, first)
"""


@pytest.mark.parametrize(("source", "cause"), [(FORKS.format(patience=-1, alarm=0), None), (POLLS, "lock_cycle")])
def test_the_deadline_passes_in_virtual_time(project, source, cause):
    """To sit it out would run into the hard limit of the test."""
    done = project.run_source(source, "--explore", "1", "--timeout", "1000")
    assert done.outcome == "timed_out" and done.cause == (cause or done.cause)


@pytest.mark.parametrize(("patience", "alarm"), [(3, 0), (-1, 2)], ids=["a watchdog", "an alarm"])
def test_a_deadlocked_child_that_is_ended_in_time_is_no_finding(project, patience, alarm):
    assert project.run_source(FORKS.format(patience=patience, alarm=alarm), "--explore", "1").outcome == "passed"
