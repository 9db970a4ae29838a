"""A script's sampled schedules share a process only if one leaves nothing there for the next."""

import pytest

PROGRAM = """
import atexit, os, threading
import helper

class Box:
    value = 0

box, lock = Box(), threading.Lock()

def work():
    for _ in range(6):
        with lock:
            {}

threads = [threading.Thread(target=work) for _ in range(3)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
with open(os.path.join(os.path.dirname(__file__), "pids"), "a") as file:
    print(os.getpid(), file=file)
{}
"""
# What the threads do, and what the main thread does in the end.
LEAVES_SOMETHING = {
    "a module's variable": ("helper.flag = True", ""),
    "a module's container": ("helper.table['key'] = 1", ""),
    "a class attribute": ("helper.Kind.flag = True", ""),
    "a first use": ("box.value += helper.made()", ""),
    "a failure in the second run": ("box.value += 1", "helper.runs += 1; assert helper.runs == 1"),
    "an exit handler": ("box.value += 1", "atexit.register(int)"),
    "the folder": ("box.value += 1", "os.chdir('..')"),
}
HELPER = """
import functools
flag, table, runs = False, {}, 0

class Kind:
    pass

@functools.lru_cache(None)
def made():
    return len(table) + 1
"""
_SCHEDULES, _CHECK = 52, 2


def processes(project, *lines):
    project.write("helper.py", HELPER)
    done = project.run_source(PROGRAM.format(*lines), "--explore", str(_SCHEDULES))
    assert (done.outcome, done.result["exploration"]["schedules"]) == ("passed", _SCHEDULES)
    return (project.folder / "pids").read_text().split()


def test_they_do_if_the_threads_share_only_what_the_script_makes(project):
    pids = processes(project, "box.value += 1", "assert box.value == 18")
    assert len(set(pids)) < len(pids) - 10


@pytest.mark.parametrize("name", LEAVES_SOMETHING)
def test_they_do_not_if_it_leaves_something(project, name):
    pids = processes(project, *LEAVES_SOMETHING[name])
    assert len(set(pids)) > len(pids) - _CHECK
