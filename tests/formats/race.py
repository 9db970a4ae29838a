"""The program behind the stored files."""

import threading

total = 0


def add():
    global total
    total += 1


threads = [threading.Thread(target=add) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert total == 2
