"""A deadlocked child is ended by faulthandler's watchdog, a native thread that Python does not list."""

import faulthandler
import os
import threading

pid = os.fork()
if pid == 0:
    faulthandler.dump_traceback_later(0.3, exit=True, file=os.open(os.devnull, os.O_WRONLY))
    threading.Event().wait()
assert os.WEXITSTATUS(os.waitpid(pid, 0)[1]) == 1
