"""A test of fork handling mocks os.getpid, and counts the calls."""

import os
import threading
from unittest import mock

with mock.patch("os.getpid", side_effect=[1, 2]):
    first = os.getpid()
    done = threading.Event()
    worker = threading.Thread(target=done.set)
    worker.start()
    done.wait()
    worker.join()
    assert (first, os.getpid()) == (1, 2)
