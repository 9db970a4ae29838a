"""The threads that race are started in a forked child."""

# expect: failed
import os
import threading

n = 0


def work():
    global n
    n += 1


pid = os.fork()
if not pid:
    threads = [threading.Thread(target=work) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    os._exit(n != 2)
assert os.waitpid(pid, 0)[1] == 0
