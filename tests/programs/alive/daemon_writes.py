"""A double-forked daemon in its own session writes later; it is no longer a descendant of the reader."""

import os
import time

reader, writer = os.pipe()
pid = os.fork()
if pid == 0:
    os.setsid()
    if os.fork() == 0:
        time.sleep(0.3)
        os.write(writer, b"x")
    os._exit(0)
os.waitpid(pid, 0)
os.close(writer)
assert os.read(reader, 1) == b"x"
assert os.read(reader, 1) == b""  # the daemon has gone
