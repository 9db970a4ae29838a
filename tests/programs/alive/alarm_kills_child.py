"""A deadlocked child dies of its own alarm while the parent waits; no process has a handler to give it away."""

import os
import signal
import threading

pid = os.fork()
if pid == 0:
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    threading.Event().wait()
_, status = os.waitpid(pid, 0)
assert os.WTERMSIG(status) == signal.SIGALRM
