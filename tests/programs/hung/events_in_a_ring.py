# expect: hung lock_cycle
import threading

es = [threading.Event() for _ in range(3)]


def step(i):
    es[i].wait()
    es[(i + 1) % 3].set()


for i in (1, 2):
    threading.Thread(target=step, args=(i,), daemon=True).start()
step(0)
