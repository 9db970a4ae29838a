"""However a run ends, its processes, scratch folder and semaphores go, and nothing else is touched."""

import os
import select
import signal
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets the harness adopt daemons")

SCENARIO = """
    import multiprocessing, os, signal, threading, time
    from harness import scenario

    @scenario(cases=["a", "b"])
    def it(case):
        lock = multiprocessing.get_context("spawn").Lock()
        ready, tell = os.pipe()
        if os.fork() == 0:
            os.setsid()
            if os.fork() == 0:
                for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
                    signal.signal(number, signal.SIG_IGN)
                os.write(tell, b"%d" % os.getpid())
                threading.Event().wait()
            os._exit(0)
        with open("news", "w") as news:
            print(lock._semlock.name[1:], os.getppid(), os.getpid(), int(os.read(ready, 20)), file=news)
        {ending}
"""
HARNESS = [sys.executable, "-m", "harness", "run"]
PYTEST = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider"]


def eventually(condition):
    """What a killed process leaves is cleared by others, who have no way to tell us."""
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Scene:
    def __init__(self, project, news):
        self.project, self.news, self.scratch = project, news, project.folder / "tmp"
        self.scratch.mkdir()
        self.processes, self.semaphores = [], []

    def start(self, argv, ending, runs):
        self.project.write("s.py", SCENARIO.format(ending=ending))
        self.front = self.project.start(argv, env={"TMPDIR": str(self.scratch)})
        self.processes.append(psutil.Process(self.front.pid))
        text = b""
        while text.count(b"\n") < runs:
            assert select.select([self.news], [], [], 100)[0]
            text += os.read(self.news, 4096)
        for semaphore, *pids in map(str.split, text.decode().splitlines()):
            self.semaphores.append(Path(f"/dev/shm/sem.{semaphore}"))
            for pid in pids:
                with suppress(psutil.NoSuchProcess):
                    self.processes.append(psutil.Process(int(pid)))
        return self.front

    def leftovers(self):
        return [*filter(alive, self.processes), *filter(Path.exists, self.semaphores), *self.scratch.glob("harness-*")]


@contextmanager
def staged(project):
    os.mkfifo(project.folder / "news")
    scene = Scene(project, os.open(project.folder / "news", os.O_RDWR))
    with project.start(["sleep", "600"]) as bystander:
        try:
            yield scene
            untouched = bystander.poll() is None
        finally:
            bystander.kill()
            for process in filter(alive, scene.processes):
                process.kill()
    scene.front.communicate(timeout=100)
    os.close(scene.news)
    assert untouched


@pytest.mark.parametrize("ending", ["pass", "os.abort()", "threading.Event().wait()"])
def test_after_a_verdict(project, ending):
    with staged(project) as scene:
        assert scene.start([*HARNESS, "s.py::it[a]"], ending, 1).wait(100) == 1
        assert scene.leftovers() == []


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("front", ["harness", "pytest"])
def test_after_a_signal(side_by_side, front, workers):
    argv = [*HARNESS, "-n", workers] if front == "harness" else [*PYTEST, "-n", workers if workers > 1 else 0]

    def check(project, name):
        number = signal.Signals[name]
        with staged(project) as scene:
            process = scene.start([*argv, "s.py"], "while True: time.sleep(0.01)", workers)
            (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)  # Ctrl-C goes to the whole group
            status = process.wait(100)
            if front == "harness" and number != signal.SIGKILL:
                assert status == 128 + number
            else:
                eventually(lambda: not scene.leftovers())
            assert scene.leftovers() == []

    side_by_side(check, ["SIGTERM", "SIGKILL", "SIGINT"])
