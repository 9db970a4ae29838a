"""Whenever the watcher dies, the deadline holds and the user is told."""

import pytest

KILLING = """
    import ctypes, os, subprocess, threading, time
    import psutil, pytest

    def kill(successor_too=False):
        watcher = psutil.Process(int(os.environ["HARNESS_SUPERVISOR_PID"]))
        for process in [watcher.parent()] * successor_too + [watcher]:
            process.kill()
"""


@pytest.mark.parametrize("words", [[], ["-n2"]], ids=["alone", "xdist"])
def test_its_successor_ends_the_running_test_even_in_native_code(suite, words):
    suite.write(
        "test_it.py",
        KILLING
        + """
    def test_hangs_before():
        threading.Event().wait()

    @pytest.mark.timeout(0.5)
    def test_hangs():
        subprocess.Popen(["sleep", "1000"])
        kill()
        threading.Event().wait()
    """
        + """
    @pytest.mark.timeout(0.5)
    def test_mutex():
        mutex = ctypes.create_string_buffer(64)
        for _ in range(2): ctypes.PyDLL(None).pthread_mutex_lock(mutex)
    """
        * (not words),
    )
    ran = suite.run("--harness-watch", *words, *["--dist=loadfile"] * bool(words))
    assert ran.findings["test_hangs_before"] == ("hung", "never_signalled")
    assert ran.findings["test_hangs"][0] == "timed_out"
    assert (ran.status, list(ran.tests.values())) == (1, ["Failure"] * (2 if words else 3))
    assert "watcher died" in ran.out


@pytest.mark.parametrize("words", [[], ["-n2", "--dist=loadfile"]], ids=["alone", "xdist"])
def test_with_no_successor_pytest_timeout_takes_over(suite, words):
    suite.write(
        "test_it.py",
        KILLING
        + """
    @pytest.mark.timeout(0.5)
    def test_running():
        kill(successor_too=True)
        threading.Event().wait()

    def test_is_not_hit_by_that_timer(): time.sleep(0.1)

    @pytest.mark.timeout(0.2)
    def test_later(): threading.Event().wait()
    """,
    )
    ran = suite.run("--harness-watch", *words)
    assert list(ran.tests.values()) == ["Failure", "Passed", "Failure"] and "watcher died" in ran.out


def test_a_death_between_the_claim_and_the_finding(suite):
    suite.write(
        "test_it.py",
        KILLING
        + """
    @pytest.mark.timeout(60)
    def test_it():
        from harness.plugin.watch.watching import _links
        link = _links[os.getpid()]
        with open(os.path.join(link.folder, "notices"), "a") as notices:
            print(f'["claim", {link.serial}, null]', file=notices)
        kill()
        while not link.has_lost_a_watcher: time.sleep(0.01)
    """,
    )
    assert suite.run("--harness-watch").tests == {"test_it": "Passed"}


def test_a_death_before_the_first_test(suite):
    suite.write("conftest.py", KILLING + "\n    kill()")
    suite.write("test_it.py", "import threading\ndef test_it(): threading.Event().wait()")
    ran = suite.run("--harness-watch", "--timeout=0.3")
    assert ran.findings["test_it"][0] == "timed_out" and "watcher died" in ran.out
