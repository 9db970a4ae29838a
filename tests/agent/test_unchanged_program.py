"""Watching does not change the program."""

import re
import sys

import pytest

OBSERVATIONS = """
    import _thread, os, pickle, re, signal, sys, threading, weakref
    print(len(os.listdir("/proc/self/task")), len(threading.enumerate()), sys.gettrace(), sys.getprofile())
    print(os.open(os.devnull, os.O_RDONLY), os.waitpid, signal.alarm, pickle.loads(pickle.dumps(os.waitpid)))
    for lock in (threading.Lock(), threading.RLock()):
        print(type(lock), isinstance(lock, _thread.LockType), re.sub("0x.*", "", repr(lock)))
        for call in (lock.release, lambda: lock.acquire(False, 1), lambda: lock.acquire(timeout=-2),
                     lambda: lock.acquire(1, 2, 3), lambda: pickle.dumps(lock), threading.Condition(lock).notify):
            try:
                call()
            except Exception as error:
                print(repr(error))
        with lock as taken:
            print(taken)

    class Argument:
        pass
    argument = Argument()
    reference, thread = weakref.ref(argument), threading.Thread(target=id, args=(argument,))
    thread.start()
    thread.join()
    del argument
    print(reference())
"""
# The quick classes of CPython's own tests of threads and locks.
SUITE = """
    import unittest
    NAMES = ["test_threading.LockTests", "test_threading.CRLockTests", "test_threading.ConditionAsRLockTests",
             "test_threading.ExceptHookTests", "test_threading_local", "test_sched"]
    unittest.main(None, argv=["suite"] + ["test." + name for name in NAMES])
"""


@pytest.mark.parametrize("version", ["3.7", "3.11", "3.13", "3.14t"])
def test_a_program_sees_what_it_sees_bare(project, python, version):
    done = project.run_source(OBSERVATIONS, "--build", python(version))
    bare = project.call([python(version), "program.py"])
    assert (done.outcome, bare.status) == ("passed", 0)
    assert done.result["stdout"]["head"] == bare.out


def test_cpythons_own_tests_give_the_same_totals(project):
    pytest.importorskip("test.test_sched")
    with project.start([sys.executable, project.write("bare.py", SUITE)]) as bare:  # both mostly sleep
        done, (_, bare_err) = project.run_source(SUITE), bare.communicate(timeout=100)
    totals = re.compile(r"^Ran \d+|^OK.*|^FAILED \(.*", re.MULTILINE)
    assert totals.findall(done.result["stderr"]["head"] + done.result["stderr"]["tail"]) == totals.findall(bare_err)
    assert done.outcome in ("passed", "failed")  # some of them let a thread die of an exception on purpose
