"""An endless for loop waits for a thread that computes for long."""

import itertools
import threading

flag = []


def work():
    s = 0
    for i in range(20000):
        s += i
    flag.append(s)


t = threading.Thread(target=work)
t.start()
for _ in itertools.count():
    if flag:
        break
t.join()
