"""`harness attach` on processes that the tests start by themselves."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

from harness.inspection.linux import procfs
from harness.reporting import document, folding

CYCLE = """
import threading
first, second, both = threading.Lock(), threading.Lock(), threading.Barrier(2)
def transfer(source, target):
    amount = 41
    with source:
        both.wait()
        with target:
            pass
threading.Thread(target=transfer, args=(second, first)).start()
transfer(first, second)
"""
CASES = {  # the source, the outcome and the cause
    "cycle": (CYCLE, "hung", "lock_cycle"),
    "own lock": (
        "import threading\nlock = threading.Lock()\nwith lock:\n    with lock:\n        pass",
        "hung",
        "self_wait",
    ),
    "in its own block": (
        "import queue, threading\nwith threading.RLock(): queue.SimpleQueue().get()",
        "hung",
        "unknown",
    ),
    "alarm": ("import signal, threading\nsignal.alarm(99)\nthreading.Event().wait()", "timed_out", "unknown"),
    "sleep": ("import time\ntime.sleep(99)", "timed_out", "unknown"),
}


@contextmanager
def asleep(project, source, **options):
    """Its pid, once it has said so and stands still."""
    with project.start([sys.executable, project.write("stuck.py", source)], **options) as process:
        try:
            before, limit = None, time.monotonic() + 30
            while before != (now := procfs.sample([process.pid], forgiving=True)) or not all(
                t.call for t in now.threads()
            ):
                assert time.monotonic() < limit
                before = now
                time.sleep(0.1)
            yield process.pid
            assert process.poll() is None
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def attach(project, pid, *words):
    return project.harness("attach", "--json", "report.json", "--timeout", "0.3", *words, str(pid))


def test_a_running_tree_is_explained_and_left_alone(side_by_side):
    def check(project, case):
        source, outcome, cause = CASES[case]
        with_locals = case in ("cycle", "sleep", "alarm")
        with asleep(project, source) as pid:
            done = attach(project, pid, "--locals") if with_locals else attach(project, pid)
        assert (done.status, done.outcome, done.cause) == (1, outcome, cause)
        assert ("amount = 41" in done.out) == (case == "cycle") and "stuck.py:" in done.out
        assert not (with_locals and "--locals" in done.result["next_step"])

    side_by_side(check, CASES)


CROSSING = """
import threading
locks, both, seen = [threading.Lock(), threading.Lock()], threading.Barrier(2), []
class Meeting:
    def __enter__(self): both.wait()
    def __exit__(self, *error): pass
def take(y):
    with y: pass
def cross(x, y, i, j):
%s
threading.Thread(target=cross, args=(*locks, 0, 1)).start()
cross(*reversed(locks), 1, 0)
"""
WAYS_TO_CROSS = {
    "blocks": "    with x:\n        both.wait()\n        with y:\n            pass",
    "one line": "    with x:\n        both.wait()\n        with y: pass",
    "one line that calls": "    with x:\n        both.wait()\n        with y as got: seen.append(got)  # noted",
    "a callee": "    with x: both.wait(); take(y)",
    "by hand": "    with x, Meeting():\n        y.acquire(\n            True)",
    "one statement": "    meeting = Meeting()\n    with (x,\n          meeting,\n          y):\n        pass",
    "items of a list": "    with locks[i]:\n        both.wait()\n        with locks[j]: pass",
}


def test_a_cycle_is_found_however_it_is_written_and_nobody_holds_what_it_waits_for(side_by_side):
    def check(project, way):
        with asleep(project, CROSSING % WAYS_TO_CROSS[way]) as pid:
            done = attach(project, pid)
        assert done.cause == "lock_cycle"
        groups = folding.groups(document.decode_result(done.result))
        wanted = [group.waits_on.split("`")[1].partition("#")[2] for group in groups]
        held = [lock.split("`")[1].partition("#")[2] for group in groups for lock in group.holds]
        assert sorted(wanted) == ["1", "2"] and held == wanted[::-1]

    side_by_side(check, WAYS_TO_CROSS)


def test_the_waits_of_the_standard_library_are_named(project):
    with asleep(project, "import queue\njobs = queue.Queue()\njobs.get()") as pid:
        (thread,) = attach(project, pid).result["processes"][0]["threads"]
    assert (thread["wait"]["kind"], thread["wait"]["name"]) == ("queue_get", "jobs")


def test_every_format_is_written(project):
    formats = [word for name in ("junit", "html", "markdown") for word in (f"--{name}", name)]
    with asleep(project, CYCLE) as pid:
        assert "amount" not in str(attach(project, pid, *formats).report)
    assert all("lock_cycle" in (project.folder / name).read_text() for name in formats[1::2])


def test_a_pipe_that_an_outsider_holds_too_allows_no_proof(project):
    ends = os.pipe()
    with asleep(project, f"import os\nos.read({ends[0]}, 1)", pass_fds=ends) as pid:
        assert attach(project, pid).outcome == "timed_out"
        for end in ends:
            os.close(end)
        assert attach(project, pid).outcome == "hung"


def test_a_lock_that_an_outsider_shares_allows_no_proof(project):
    source = "import multiprocessing, os, time\nlock = multiprocessing.get_context('fork').Lock()\nlock.acquire()\n"
    with asleep(project, source + "time.sleep(99) if os.fork() else lock.acquire()") as pid:
        assert attach(project, *procfs.children(pid, pid)).outcome == "timed_out"


def test_a_pid_that_cannot_be_attached_to_gets_its_own_error(project):
    def refusal(pid):
        done = attach(project, pid)
        assert done.status == 2
        return done.err

    with subprocess.Popen(["true"]) as ended:
        os.waitid(os.P_PID, ended.pid, os.WEXITED | os.WNOWAIT)
        assert "zombie" in refusal(ended.pid)
    assert "There is no process" in refusal(ended.pid)
    assert "ancestor" in project.call([sys.executable, "-m", "harness", "attach", os.getpid()]).err
    with asleep(project, CYCLE) as pid:
        assert f"harness attach {pid}" in refusal(procfs.sample([pid]).processes[pid][1].tid)
