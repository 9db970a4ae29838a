"""A wait that somebody outside the tree could end is never proven. The test is that somebody."""

import fcntl
import os
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

OUTSIDE = Path(__file__).parent.parent / "programs" / "outside"


def check(project, name, *arguments, **options):
    done = project.harness("run", "--timeout", "0.8", OUTSIDE / f"{name}.py", *arguments, **options)
    assert (done.outcome, done.cause) == ("timed_out", "unknown")


def test_standard_input(project):
    reader, writer = os.pipe()
    with open(reader) as stdin, open(writer, "w"):
        check(project, "stdin_pipe", stdin=stdin)


def test_a_named_pipe(project):
    os.mkfifo(project.folder / "fifo")
    check(project, "named_fifo", "fifo")


def test_a_file_lock(project):
    with open(project.folder / "locked", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        check(project, "flock_held_outside", "locked")


@pytest.mark.parametrize("name", ["unix_socket", "pipe_sent_away"])
def test_a_server(project, monkeypatch, name):
    monkeypatch.chdir(project.folder)  # a socket's path must be short
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("server")
        server.listen()
        check(project, name, "server")


def test_a_named_semaphore(project):
    name = f"harness-test-{os.getpid()}"
    try:
        check(project, "named_semaphore", f"/{name}")
    finally:
        with suppress(FileNotFoundError):
            os.unlink(f"/dev/shm/sem.{name}")


def test_a_signal(project):
    check(project, "signal_to_pause", stdin=subprocess.DEVNULL)
