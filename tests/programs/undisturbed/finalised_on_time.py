"""A thread's arguments, variables and local data are finalised at the moment when nothing needs them."""

import os
import threading

local, lock = threading.local(), threading.Lock()
threading.excepthook = lambda arguments: None


class Noisy:
    def __init__(self, name):
        self.name = name

    def __del__(self):
        print("finalised", self.name, flush=True)


def work(argument, forked, go_on):
    variable, local.data = Noisy("variable"), Noisy("local data")
    lock.acquire()
    forked.set()
    go_on.wait()
    lock.release()
    del variable
    print("after the variable", flush=True)


ready, go_on = threading.Event(), threading.Event()
worker = threading.Thread(target=work, args=(Noisy("argument"), ready, go_on))
worker.noisy = Noisy("thread")
worker.start()
ready.wait()
with open(os.devnull, "w") as nowhere:
    os.dup2(nowhere.fileno(), 2)  # the warning about a fork names the process
if os.fork() == 0:
    os._exit(0)
os.wait()
go_on.set()
worker.join()
print("joined", flush=True)
del worker
print("dropped", flush=True)
