"""The program crashes if it sees a state that lasts one statement."""

# expect: crashed
import os
import signal
import threading

state = {"ready": True}


def work():
    state["ready"] = False
    state["ready"] = True


t = threading.Thread(target=work)
t.start()
if not state["ready"]:
    os.kill(os.getpid(), signal.SIGSEGV)
t.join()
