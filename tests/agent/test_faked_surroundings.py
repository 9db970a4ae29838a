"""The agent goes on working while the tested code fakes the file system or the clock. These need the package index."""

import sys

import pytest

FAKES = "pip:pyfakefs==5.10.2 freezegun==1.5.5"
FAKE_FILES = "from pyfakefs.fake_filesystem_unittest import Patcher as fake"
FAKE_CLOCK = "from freezegun import freeze_time; fake = lambda: freeze_time('2001-01-01')"
FORK_UNDER_A_LOCK = """
    import os, threading
    {fake}
    lock, taken = threading.Lock(), threading.Event()
    def hold():
        with lock:
            taken.set()
            threading.Event().wait()
    with fake():
        threading.Thread(target=hold, name="holder").start()
        taken.wait()
        if os.fork() == 0:
            lock.acquire()
        os.wait()
"""
WORKER_DIES = """
    import threading
    {fake}
    done = threading.Event()
    def work():
        int("no number")
        done.set()
    with fake():
        threading.Thread(target=work).start()
        done.wait()
"""


@pytest.fixture(autouse=True)
def shared_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("HARNESS_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "fakes"))


@pytest.mark.parametrize("fake", [FAKE_FILES, FAKE_CLOCK], ids=["files", "clock"])
def test_a_fork_is_recorded(project, fake):
    done = project.run_source(FORK_UNDER_A_LOCK.format(fake=fake), "--build", FAKES)
    assert (done.outcome, done.cause, done.result["notes"]) == ("hung", "lock_held_at_fork", [])


@pytest.mark.parametrize("fake", [FAKE_FILES, FAKE_CLOCK], ids=["files", "clock"])
def test_the_end_of_a_thread_has_its_real_time(project, fake):
    done = project.run_source(WORKER_DIES.format(fake=fake), "--build", FAKES)
    assert (done.outcome, done.cause) == ("hung", "worker_exited")
    (ended,) = done.result["processes"][0]["ended_threads"]
    assert 0 < ended["ended_after"] <= done.result["seconds"]


def test_a_child_is_recorded_though_subprocess_was_imported_before_the_agent(project):
    project.call([sys.executable, "-m", "venv", "--without-pip", "env"])
    (packages,) = project.folder.glob("env/lib/*/site-packages")
    (packages / "early.pth").write_text("import subprocess\n")
    source = "import subprocess, threading\nsubprocess.run(['false'])\nthreading.Event().wait()"
    (child,) = project.run_source(source, "--build", "./env").result["ended"]
    assert child["party"]["started_at"][-1]["line"] == 2
