"""A wait that somebody outside the tree could end is never proven. The test is that somebody."""

import ctypes
import fcntl
import json
import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

OUTSIDE = Path(__file__).parent.parent / "programs" / "outside"


@dataclass
class Outsider:
    wake: Callable[[psutil.Process], object]
    arguments: list = field(default_factory=list)
    options: dict = field(default_factory=dict)


@contextmanager
def pipe_writer(folder):
    reader, writer = os.pipe()
    with open(reader) as stdin, open(writer, "wb", buffering=0) as end:
        yield Outsider(lambda _: end.write(b"x"), options={"stdin": stdin})


@contextmanager
def fifo_writer(folder):
    os.mkfifo(folder / "fifo")
    yield Outsider(lambda _: (folder / "fifo").write_bytes(b"x"), ["fifo"])


@contextmanager
def lock_holder(folder):
    with open(folder / "locked", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield Outsider(lambda _: fcntl.flock(file, fcntl.LOCK_UN), ["locked"])


@contextmanager
def server(folder, answer=lambda connection: connection.send(b"x")):
    def wake(_):
        with listener.accept()[0] as connection:
            answer(connection)

    with socket.socket(socket.AF_UNIX) as listener:
        opened = os.open(folder, os.O_RDONLY)
        listener.bind(f"/proc/self/fd/{opened}/server")  # a socket's path must be short
        os.close(opened)
        listener.listen()
        listener.settimeout(60)
        yield Outsider(wake, ["server"])


def pipe_receiver(folder):
    def answer(connection):
        (descriptor,) = socket.recv_fds(connection, 1, 1)[1]
        with open(descriptor, "wb") as end:
            end.write(b"x")

    return server(folder, answer)


@contextmanager
def semaphore_poster(folder):
    def wake(_):
        libc = ctypes.CDLL(None)
        libc.sem_open.restype = ctypes.c_void_p
        semaphore = ctypes.c_void_p(libc.sem_open(f"/{name}".encode(), 0))
        assert semaphore and (libc.sem_post(semaphore), libc.sem_close(semaphore)) == (0, 0)

    name = f"harness-test-{os.getpid()}-{folder.name}"
    try:
        yield Outsider(wake, [f"/{name}"])
    finally:
        with suppress(FileNotFoundError):
            os.unlink(f"/dev/shm/sem.{name}")


@contextmanager
def signaller(folder):
    yield Outsider(lambda target: target.send_signal(signal.SIGUSR1))


# Each program's outsider, the kind of its wait, and its line. A pipe that leads outside is only a system call.
CASES = {
    "stdin_pipe": (pipe_writer, "system_call", "assert os.read(0, 1)"),
    "named_fifo": (fifo_writer, "system_call", "assert os.read(os.open(sys.argv[1], os.O_RDWR), 1)"),
    "flock_held_outside": (lock_holder, "file_lock", "fcntl.flock(file, fcntl.LOCK_EX)"),
    "unix_socket": (server, "system_call", "poller.poll()"),
    "pipe_sent_away": (pipe_receiver, "system_call", "assert os.read(reader, 1)"),
    "named_semaphore": (semaphore_poster, "native", "assert libc.sem_wait(semaphore) == 0"),
    "signal_to_pause": (signaller, "system_call", "signal.pause()"),
}


def test_at_the_deadline_the_wait_is_what_prevented_the_proof(side_by_side):
    def check(project, name):
        party, kind, line = CASES[name]
        with party(project.folder) as outsider:
            words = ["--timeout", "1.5", OUTSIDE / f"{name}.py", *outsider.arguments]
            done = project.harness("run", *words, **outsider.options)
        assert (done.outcome, done.cause) == ("timed_out", "unknown")
        (process,) = done.result["processes"]
        (thread,) = process["threads"]
        assert (thread["wait"]["kind"], thread["frames"][0]["source"], thread["activity"]) == (kind, line, "idle")
        assert done.result["obstacle"]["tid"] == thread["tid"]

    side_by_side(check, CASES)


def sleeping_target(harness):
    """The program below the harness, once it has slept for long enough to be proven hung by mistake."""
    limit, last = time.monotonic() + 60, None
    while harness.poll() is None and time.monotonic() < limit:
        time.sleep(0.4)
        with suppress(psutil.NoSuchProcess, StopIteration):
            below = psutil.Process(harness.pid).children(recursive=True)
            target = next(one for one in below if one.ppid() != harness.pid)  # the keeper stands between
            state = target.status(), target.num_ctx_switches()
            if state == last and state[0] == psutil.STATUS_SLEEPING:
                return target
            last = state
    raise AssertionError(f"the program did not sleep on; the harness's exit status is {harness.returncode}")


def test_the_program_passes_once_the_outsider_acts(side_by_side):
    def check(project, name):
        with CASES[name][0](project.folder) as outsider:
            words = ["run", "--json=report.json", OUTSIDE / f"{name}.py", *outsider.arguments]
            with project.start([sys.executable, "-m", "harness", *words], **outsider.options) as harness:
                try:
                    outsider.wake(sleeping_target(harness))
                    harness.communicate(timeout=60)
                finally:
                    harness.kill()
        (result,) = json.loads((project.folder / "report.json").read_bytes())["results"]
        assert result["outcome"] == "passed"

    side_by_side(check, CASES)
