"""posix_spawn holds its caller in an untimed vfork wait until a timed sibling opens the child's FIFO."""

import os
import tempfile
import time

with tempfile.TemporaryDirectory() as folder:
    fifo = os.path.join(folder, "fifo")
    os.mkfifo(fifo)
    opener = os.fork()
    if opener == 0:
        time.sleep(0.3)
        os.open(fifo, os.O_WRONLY)
        os._exit(0)
    open_stdin = (os.POSIX_SPAWN_OPEN, 0, fifo, os.O_RDONLY, 0)
    child = os.posix_spawnp("true", ["true"], os.environ, file_actions=[open_stdin])
    os.waitpid(child, 0)
    os.waitpid(opener, 0)
