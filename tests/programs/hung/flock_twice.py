# expect: hung self_wait
# waits: file_lock
# at: fcntl.flock(second, fcntl.LOCK_EX)
import fcntl
import tempfile

with tempfile.TemporaryFile() as first, open(f"/proc/self/fd/{first.fileno()}") as second:
    fcntl.flock(first, fcntl.LOCK_EX)
    fcntl.flock(second, fcntl.LOCK_EX)
