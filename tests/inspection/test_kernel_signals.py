"""A process that the kernel will signal is not hung. The test does what raises the signal, and the process goes on."""

import ctypes
import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

PROGRAM = Path(__file__).parent.parent / "programs" / "outside" / "kernel_signal.py"


def check(project, words, act):
    os.mkfifo(project.folder / "ready")
    with project.start([sys.executable, "-m", "harness", "run", PROGRAM, *words]) as process:
        subprocess.run(["cat", project.folder / "ready"], timeout=60)
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.7)  # time for a false proof
        assert process.returncode is None, process.communicate()
        act()
        output = process.communicate(timeout=60)
    assert process.returncode == 0, output


def test_a_watched_directory(project):
    (project.folder / "watched").mkdir()
    check(project, ["directory"], (project.folder / "watched" / "new").touch)


def test_a_lease(project):
    check(project, ["lease"], lambda: (project.folder / "leased").write_text(""))


def test_a_message_queue(project):
    rt, name = ctypes.CDLL("librt.so.1"), f"/harness-test-{os.getpid()}"
    queue = rt.mq_open(name.encode(), os.O_WRONLY | os.O_CREAT, 0o600, None)
    if queue < 0:
        pytest.skip("this kernel has no message queues")
    try:
        check(project, ["message_queue", name], lambda: rt.mq_send(queue, b"x", 1, 0))
    finally:
        rt.mq_unlink(name.encode())
        os.close(queue)


def test_urgent_data(project):
    def send():
        with server.accept()[0] as connection:
            connection.send(b"!", socket.MSG_OOB)

    with socket.create_server(("127.0.0.1", 0)) as server:
        check(project, ["urgent_data", server.getsockname()[1]], send)


def test_files_that_raise_no_signal_do_not_prevent_a_proof(project):
    source = """
        import os, signal, socket, threading
        signal.signal(signal.SIGURG, print)
        kept = os.open(".", os.O_RDONLY), os.open(".", os.O_PATH), os.scandir("/"), socket.socket()
        threading.Event().wait()
    """
    done = project.run_source(source)
    assert (done.outcome, done.cause) == ("hung", "never_signalled")


def test_a_signal_at_the_death_of_a_parent(project):
    """Every thread sleeps untimed, and only an alarm that native code set will end the parent."""
    source = """
        import ctypes, os, signal, threading
        libc, (reader, writer) = ctypes.CDLL(None), os.pipe()
        if not os.fork():
            if not os.fork():
                signal.signal(signal.SIGUSR1, lambda *_: (os.write(writer, b"x"), os._exit(0)))
                libc.prctl(1, signal.SIGUSR1, 0, 0, 0)  # PR_SET_PDEATHSIG
            else:
                libc.alarm(1)
            threading.Event().wait()
        os.read(reader, 1)
        os.wait()
    """
    assert project.run_source(source).outcome == "passed"
