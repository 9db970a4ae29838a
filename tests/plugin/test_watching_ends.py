"""A watched run always ends, wherever it is stuck and however it is stopped, and leaves nothing behind."""

import os
import shlex
import signal
import subprocess
import sys

import pytest

BOTH_WAYS = pytest.mark.parametrize("words", [[], ["-n2"]], ids=["alone", "xdist"])
MUTEX = "import ctypes\nm = ctypes.create_string_buffer(64)\nfor _ in 'ab': ctypes.PyDLL(None).pthread_mutex_lock(m)"
EVENT = "import threading\nthreading.Event().wait()"


@BOTH_WAYS
def test_a_hang_on_import_is_one_collection_error(suite, words):
    suite.write("test_a.py", EVENT)
    suite.write("test_b.py", "def test_b(): pass")
    ran = suite.run("--harness-watch", "--continue-on-collection-errors", *words)
    assert (ran.status, ran.tests) == (1, {"test_a": "Error", "test_b": "Passed"})
    assert ran.findings == {"test_a.py (collection)": ("hung", "never_signalled")}
    assert "test_a.py:2" in ran.out


@BOTH_WAYS
def test_a_native_hang_on_import_ends_the_run(suite, words):
    suite.write("test_a.py", MUTEX)
    ran = suite.run("--harness-watch", *words)
    assert (ran.status, ran.findings) == (1, {"test_a.py (collection)": ("hung", "self_wait")})
    assert "replacing crashed worker" not in ran.out


def test_a_hang_in_conftest_ends_the_run(suite):
    suite.write("conftest.py", EVENT)
    ran = suite.run("--harness-watch")
    assert (ran.status, ran.findings) == (1, {"start-up": ("hung", "never_signalled")})


@BOTH_WAYS
def test_a_thread_that_blocks_the_exit_fails_the_run(suite, words):
    suite.write(
        "test_it.py",
        """
        import atexit, pathlib, threading

        def test_leaves():
            atexit.register(pathlib.Path("handlers ran").touch)
            threading.Thread(target=threading.Event().wait).start()
        """,
    )
    ran = suite.run("--harness-watch", *words)
    assert (ran.status, ran.findings) == (1, {"interpreter exit": ("hung", "exit_blocked")})
    assert sorted(ran.tests.values()) == ["Error", "Passed"]
    assert "test_it.py::test_leaves left" in ran.out and (suite.folder / "handlers ran").exists()


def test_a_test_that_swallows_every_exception_ends_the_run(suite):
    suite.write(
        "test_it.py",
        """
        import threading

        def test_it():
            while True:
                try:
                    threading.Event().wait()
                except BaseException:
                    pass
        """,
    )
    ran = suite.run("--harness-watch")
    assert (ran.status, ran.tests) == (1, {"test_it": "Failure"})


def test_the_limits_of_pytest_timeout_are_the_deadlines(suite):
    suite.write(
        "test_it.py",
        """
        import threading, time
        import pytest

        def spin():
            while True: pass

        def poll():
            while True: time.sleep(eval("0.05"))  # it could do anything

        @pytest.fixture
        def slow():
            time.sleep(0.7)

        @pytest.fixture
        def endless_teardown():
            yield
            spin()

        @pytest.mark.timeout(0.5, func_only=True)
        def test_only_the_call_counts(slow): pass

        @pytest.mark.timeout(0.5, method="thread")
        def test_spins(): spin()

        @pytest.mark.timeout(0.5)
        def test_fails(endless_teardown): assert False

        @pytest.mark.timeout(0.5)
        def test_leaves_a_poller_that_blocks_the_exit():
            threading.Thread(target=poll).start()
            threading.Event().wait()

        def test_has_no_deadline(slow): pass
        """,
    )
    ran = suite.run("--harness-watch")
    assert {name: outcome for name, (outcome, _) in ran.findings.items()} == dict.fromkeys(
        ["test_spins", "test_fails (teardown)", "test_leaves_a_poller_that_blocks_the_exit"], "timed_out"
    )
    assert ran.status == 1 and ran.tests["test_only_the_call_counts"] == ran.tests["test_has_no_deadline"] == "Passed"


@pytest.mark.parametrize("only_the_call", ["false", "true"])
def test_failing_subtests_neither_put_off_the_deadline_nor_swallow_it(suite, only_the_call):
    suite.write(
        "test_it.py",
        """
        import time

        def test_goes_on_failing(subtests):
            while True:
                with subtests.test():
                    time.sleep(0.1)
                    assert False

        def test_next(): pass
        """,
    )
    ran = suite.run("--harness-watch", "--timeout=0.5", "-o", f"timeout_func_only={only_the_call}")
    assert (ran.findings["test_goes_on_failing"][0], ran.tests["test_next"]) == ("timed_out", "Passed")


@BOTH_WAYS
def test_the_last_line_of_a_finding_runs_that_test_again(suite, words):
    suite.write("conftest.py", "def pytest_addoption(parser): parser.addoption('--mode')")
    suite.write(
        "test_it.py",
        """
        import threading, pytest

        @pytest.mark.parametrize("word", ["two words", "fine"])
        def test_waits(request, word):
            if word != "fine" and request.config.option.mode == "stuck": threading.Event().wait()
        """,
    )
    ran = suite.run("--harness-watch", "--timeout", "90", "-l", "--mode", "stuck", *words, "test_it.py")
    command = shlex.split(ran.out.partition("Run again:")[2].partition("\n")[0])
    assert command[:4] == ["pytest", "--harness-watch", "--timeout=90.0", "-l"]
    again = suite.run(*command[1:])
    assert again.findings == ran.findings != {} and len(again.tests) == 1


def test_without_proc_the_deadline_serves(suite):
    suite.write(
        "test_it.py",
        """
        import subprocess, threading, pytest

        @pytest.mark.timeout(0.5)
        def test_hangs():
            global child
            child, lock = subprocess.Popen(["sleep", "1000"]), threading.Lock()
            with lock, lock: pass

        def test_next():
            assert child.poll() == -9
            subprocess.Popen(["sleep", "1000"])
        """,
    )
    ran = suite.run("--harness-watch", env={"HARNESS_NO_PROC": "1"})
    assert (ran.findings, ran.tests["test_next"]) == ({"test_hangs": ("timed_out", "self_wait")}, "Passed")
    assert "no hang can be proven" in ran.out


def test_it_stands_down_under_a_debugger(suite):
    suite.write(
        "test_it.py",
        """
        import io, pdb, threading, time, pytest

        @pytest.mark.timeout(0.5)
        def test_breakpoint():
            breakpoint()

        @pytest.mark.timeout(0.5)
        def test_a_debugger_that_pytest_knows_nothing_of():
            pdb.Pdb(stdin=io.StringIO("time.sleep(1.5)\\ncontinue\\n"), stdout=io.StringIO()).set_trace()
            assert True

        def test_hangs(): threading.Event().wait()
        """,
    )
    ran = suite.run("--harness-watch", input="import time; time.sleep(1)\ncontinue\n")
    assert list(ran.tests.values()) == ["Passed", "Passed", "Failure"]


@BOTH_WAYS
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "SIGKILL"])
def test_nothing_outlives_a_stopped_run(suite, words, number):
    os.mkfifo(suite.folder / "started")
    suite.write(
        "test_it.py",
        """
        import subprocess, time

        def test_it():
            subprocess.run(["sh", "-c", "setsid sleep 1000 &"], env={})
            subprocess.Popen(["sleep", "1000"], start_new_session=True)
            open("started", "w").close()
            time.sleep(1000)
        """,
    )
    with suite.project.start(suite.command("--harness-watch", *words), suite.variables) as process:
        subprocess.run(["cat", suite.folder / "started"], timeout=60)
        assert [one.name() for one in suite.processes()].count("sleep") >= 1
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
        process.communicate(timeout=100)
    suite.assert_nothing_is_left()


def test_inside_harness_run(suite):
    suite.write("test_it.py", "import threading\ndef test_hangs(): threading.Event().wait()\ndef test_fine(): pass")
    for selected, outcome in (("hangs", "failed"), ("fine", "passed")):
        command = suite.command("--harness-watch", "--harness-json=inner.json", "-k", selected)
        done = suite.project.harness("run", "--", *command, env=suite.variables)
        assert (done.outcome, "never_signalled" in done.out) == (outcome, selected == "hangs")
        suite.assert_nothing_is_left()


def test_a_program_that_calls_pytest_is_watched_only_meanwhile(suite):
    suite.write("test_it.py", "import threading\ndef test_hangs(): threading.Event().wait()")
    suite.write(
        "program.py",
        """
        import os, pytest

        before = dict(os.environ)
        statuses = [pytest.main(["-pharness.plugin", "--harness-watch"]) for _ in range(2)]
        assert statuses == [1, 1] and dict(os.environ) == before
        """,
    )
    assert suite.project.call([sys.executable, "program.py"], env=suite.variables).status == 0
