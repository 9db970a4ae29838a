"""More than a pipe or a socket holds, to a fork, to a Python and to a program that is none."""

import multiprocessing
import subprocess
import sys

DATA = bytes(range(256)) * 1200
context = multiprocessing.get_context("fork")
here, there = context.Pipe()
echo = context.Process(target=lambda: there.send_bytes(there.recv_bytes()))
echo.start()
here.send_bytes(DATA)
assert here.recv_bytes() == DATA
echo.join()

COPY = "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read())"
for command in ([sys.executable, "-c", COPY], ["cat"]):
    assert subprocess.run(command, input=DATA, stdout=subprocess.PIPE, timeout=60).stdout == DATA
