"""One process polls with sleeps and one without, for a file that the third writes after an hour."""

import os
import tempfile
import time

from harness import in_processes


def publish():
    time.sleep(3600)
    os.mkdir(f"{folder}/ready")
    return time.monotonic()


def poll(pause):
    deadline = time.monotonic() + 7200
    while not os.path.exists(f"{folder}/ready"):
        assert time.monotonic() < deadline
        pause()
    return time.monotonic()


with tempfile.TemporaryDirectory() as folder:
    began = time.monotonic()
    times = in_processes(publish, lambda: poll(lambda: time.sleep(100)))
    assert all(moment - began >= 3600 for moment in times)
    os.rmdir(f"{folder}/ready")
    in_processes(lambda: poll(bool), lambda: os.mkdir(f"{folder}/ready"))
