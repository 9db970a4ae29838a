"""Threads import the same modules for the first time."""

import threading


def work():
    import json

    assert json.dumps(1) == "1"


threads = [threading.Thread(target=work) for _ in range(3)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
