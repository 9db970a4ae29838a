"""multiprocessing forks while a thread holds a lock that the child needs."""

# expect: hung
import multiprocessing as mp
import threading

lock = threading.Lock()


def use():
    with lock:
        pass


t = threading.Thread(target=use)
t.start()
p = mp.get_context("fork").Process(target=use)
p.start()
p.join()
t.join()
