"""Give each search on this machine a core of its own, for as long as there are enough."""

from __future__ import annotations

import os
import random
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def claimed() -> Iterator[int | None]:
    if sys.platform != "linux":
        yield None
        return
    cores = list(os.sched_getaffinity(0))
    random.Random().shuffle(cores)
    # An abstract socket's name is a claim that needs no file, and ends with its process.
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as claim:
        for core in cores:
            with suppress(OSError):
                claim.bind(f"\0harness-core-{core}")
                break
        yield core
