"""Its steps differ between the formats: it loads methods and built-in names, and leaves a `with`."""

import threading

lock, names = threading.Lock(), []


def add():
    with lock:
        count = len(names)
    names.insert(0, str(count).upper())


threads = [threading.Thread(target=add) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert sorted(names) == ["0", "1"]
