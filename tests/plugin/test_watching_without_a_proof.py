"""Stalls, signals and local variables under pytest."""

import json
import os
import signal
import sys
import time

SUITE = """
import os, subprocess, threading, time
def test_first():
    pass
def test_waits():
    order, child = 41, subprocess.Popen(["sleep", "99"], start_new_session=True)
    with open("draft", "w") as file:
        file.write(str(child.pid))
    os.rename("draft", "ready")
    threading.Event().wait(99)
"""


UNTIL_IT_IS_REPORTED = """
import os, time
def test_slow():
    order, limit = 41, time.monotonic() + float(os.environ["LIMIT"])
    while not os.path.exists("go") and time.monotonic() < limit:
        time.sleep(1)
"""


def test_a_stall_gets_through_the_capture_and_the_test_passes(side_by_side):
    def check(project, words):
        is_silenced = "--harness-stall=0" in words
        project.write("test_slow.py", UNTIL_IT_IS_REPORTED)
        project.write("pytest.ini", "[pytest]\nharness_stall = 0.5")
        argv, err = [sys.executable, "-m", "pytest", "--harness-watch", *words], ""
        with project.start(argv, env={"LIMIT": "2" if is_silenced else "60"}) as run:
            for line in run.stderr:
                err += line
                if "STALLED" in line:
                    project.write("go", "")
            run.stdout.read()
        assert (run.returncode, err.count("STALLED  test_slow.py::test_slow")) == (0, 0 if is_silenced else 1)
        assert ("order = 41" in err) == ("-l" in words)

    side_by_side(check, [("-l",), ("-n1",), ("--harness-stall=0",)])


def test_a_signal_leaves_partial_reports(side_by_side):
    def check(project, case):
        number, send, *words = case
        project.write("test_suite.py", SUITE)
        argv = [sys.executable, "-m", "pytest", "--harness-watch", "--harness-json=r.json", "--junitxml=r.xml", "-l"]
        with project.start([*argv, *words]) as run:
            try:
                limit = time.monotonic() + 60
                while not (project.folder / "ready").exists():
                    assert time.monotonic() < limit
                    time.sleep(0.05)
                time.sleep(0.2)
                send(run.pid, number)
                out, err = run.communicate(timeout=60)
            finally:
                run.kill()
        print(out, err)
        report = json.loads((project.folder / "r.json").read_text())
        (result,) = report["results"]
        assert (run.returncode, report["partial"]) == (2 if number == signal.SIGINT else -number, True)
        assert (result["outcome"], result["target"]) == ("timed_out", "test_suite.py::test_waits")
        assert result["processes"][0]["threads"][0]["wait"]["kind"] == "event" and "order = 41" in out
        assert all(name in (project.folder / "r.xml").read_text() for name in ("test_first", "test_waits"))

    cases = [(signal.SIGTERM, os.kill), (signal.SIGINT, os.killpg)]
    side_by_side(check, [*cases, (signal.SIGTERM, os.killpg, "-n1"), (signal.SIGINT, os.killpg, "-n1")], at_once=1)


def test_tests_find_the_usual_handlers(project):
    source = """
    import multiprocessing, signal, time, pytest
    def test_handlers():
        assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    def test_own_interrupt():
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
    def test_a_fork_is_terminated_at_once():
        for _ in range(10):
            child = multiprocessing.get_context("fork").Process(target=time.sleep, args=(99,))
            child.start()
            child.terminate()
            child.join()
            assert child.exitcode == -signal.SIGTERM
    """
    done = project.pytest("--harness-watch", "--harness-json=report.json", project.write("test_own.py", source))
    assert (done.status, done.report["partial"], done.report["results"]) == (0, False, [])
