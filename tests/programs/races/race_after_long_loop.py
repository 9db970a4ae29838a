"""The check and the store come after a loop that most schedules skim."""

# expect: failed
import threading

cache = {}
made = []


def work():
    s = 0
    for i in range(30000):
        s += i
    if "k" not in cache:
        made.append(1)
        cache["k"] = s


threads = [threading.Thread(target=work) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert len(made) == 1
