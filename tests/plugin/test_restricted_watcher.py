"""The watcher with fewer rights, or a poorer interpreter, than on the machine that runs these tests."""

import os
from pathlib import Path

import pytest


def test_under_yama_another_program_prevents_a_proof_only_if_it_could_wake_the_test(suite):
    suite.write(
        "test_it.py",
        """
        import ctypes, os, signal, subprocess, threading
        from subprocess import PIPE
        import pytest

        def start(*argv, **options):
            return subprocess.Popen(argv, stdin=PIPE, stdout=PIPE, stderr=subprocess.DEVNULL, **options)

        @pytest.mark.parametrize("script", ["exec cat", "cat | cat", "read line", "exec yes"])
        def test_beside(script):
            child = start("sh", "-c", script)
            threading.Event().wait()

        def test_an_alarm_ends_the_child():
            start("cat", preexec_fn=lambda: ctypes.CDLL(None).alarm(1)).stdout.read()

        def test_the_child_sends_a_signal():
            woken = threading.Event()
            signal.signal(signal.SIGUSR1, lambda *_: woken.set())
            child = start("sh", "-c", "sleep 0.5; kill -USR1 $PPID")
            woken.wait()

        @pytest.mark.timeout(0.5)
        def test_waits_for_the_child():
            start("cat").wait()
        """,
    )
    here = {"PYTHONPATH": str(Path(__file__).parent)}
    ran = suite.run("--harness-watch", "--timeout=20", plugins=["as_under_yama"], env=here)
    outcomes = {name: outcome for name, (outcome, _) in ran.findings.items()}
    assert outcomes.pop("test_waits_for_the_child") == "timed_out"
    assert list(outcomes.values()) == ["hung"] * 4 and all(name.startswith("test_beside") for name in outcomes)
    assert list(ran.tests.values()).count("Passed") == 2


def test_an_interpreter_without_pidfd_open(suite):
    suite.write(
        "no_pidfd.py",
        """
        from harness.plugin.watch import launch
        launch._PROGRAM = "import os; vars(os).pop('pidfd_open', 0); " + launch._PROGRAM
        """,
    )
    suite.write(
        "test_it.py",
        """
        import socket, threading

        def test_stuck():
            ends = socket.socketpair()
            ends[0].recv(1)

        def test_healthy():
            ends = socket.socketpair()
            threading.Timer(0.3, ends[1].send, [b"x"]).start()
            ends[0].recv(1)
        """,
    )
    ran = suite.run("--harness-watch", "--timeout=20", plugins=["no_pidfd"])
    assert (ran.findings["test_stuck"][0], ran.tests["test_healthy"]) == ("hung", "Passed")
    assert "watcher died" not in ran.out


@pytest.mark.parametrize(("rights", "outcome"), [("+all", "hung"), ("-sys_ptrace", "timed_out")])
def test_a_test_that_becomes_another_user(suite, rights, outcome):
    if os.geteuid():
        pytest.skip("only root can become another user")
    suite.write(
        "test_it.py",
        """
        import os, subprocess, threading, time, pytest

        @pytest.fixture
        def nobody():
            os.seteuid(65534)
            yield
            os.seteuid(0)

        def test_child_hangs(): subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=65534).wait()
        def test_child_ends(): subprocess.run(["sleep", "0.1"], user=65534, check=True)
        def test_ends(nobody): time.sleep(0.1)
        def test_hangs(nobody): threading.Event().wait()
        """,
    )
    command = suite.command("--harness-watch", f"--timeout={20 if outcome == 'hung' else 1}")
    done = suite.project.call(["setpriv", f"--bounding-set={rights}", *command], env=suite.variables)
    found = {one["target"].rpartition("::")[2]: one["outcome"] for one in done.report["results"]}
    assert (done.status, found) == (1, {"test_child_hangs": outcome, "test_hangs": outcome})
    suite.assert_nothing_is_left()
