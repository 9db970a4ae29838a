"""A reader waits for end of file while it holds the write end itself; the real writer has exited."""

# expect: hung self_wait
# waits: pipe_read
# at: os.read(reader, 1)
import os

reader, writer = os.pipe()
pid = os.fork()
if pid == 0:
    os._exit(0)
os.waitpid(pid, 0)
os.read(reader, 1)
