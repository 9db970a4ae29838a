"""A child inherits a lock held by a thread that fork did not copy; in the parent all is well."""

# expect: hung lock_held_at_fork
# waits: lock
# at: with lock:
import os
import threading

lock = threading.Lock()
held, forked = threading.Event(), threading.Event()


def hold():
    with lock:
        held.set()
        forked.wait()


threading.Thread(target=hold).start()
held.wait()
pid = os.fork()
if pid == 0:
    with lock:
        os._exit(0)
forked.set()
os.waitpid(pid, 0)
