"""`harness attach` on processes that the tests start by themselves."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

from harness.inspection.linux import procfs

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
        with asleep(project, source) as pid:
            done = attach(project, pid, *["--locals"] * (case == "cycle"))
        assert (done.status, done.outcome, done.cause) == (1, outcome, cause)
        assert ("amount = 41" in done.out) == (case == "cycle") and "stuck.py:" in done.out

    side_by_side(check, CASES)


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
