"""A timed wait is stopped and continued, so it shows as restart_syscall, which has no timeout argument."""

import os
import signal
import threading
import time

pid = os.fork()
if pid == 0:
    threading.Event().wait(0.5)
    os._exit(0)
time.sleep(0.1)
os.kill(pid, signal.SIGSTOP)
os.waitpid(pid, os.WUNTRACED)
os.kill(pid, signal.SIGCONT)
os.waitpid(pid, 0)
