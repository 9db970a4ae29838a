# expect: hung lock_cycle
# waits: process file_lock
# at: fcntl.lockf(file, fcntl.LOCK_EX)
import fcntl
import os
import tempfile

with tempfile.TemporaryFile() as file:
    fcntl.lockf(file, fcntl.LOCK_EX)
    if os.fork() == 0:
        fcntl.lockf(file, fcntl.LOCK_EX)
    os.wait()
