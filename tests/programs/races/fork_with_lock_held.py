"""The main thread forks while another thread holds a lock that the child needs."""

# expect: hung
import os
import sys
import threading

FIXED = "fixed" in sys.argv[1:]
lock = threading.Lock()
lines = []
if FIXED:
    os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)


def log(line):
    with lock:
        lines.append(line)


thread = threading.Thread(target=log, args=["from the thread"])
thread.start()
pid = os.fork()
if pid == 0:
    log("from the child")
    os._exit(0)
thread.join()
assert os.waitpid(pid, 0)[1] == 0
