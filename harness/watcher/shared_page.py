"""A page of memory that pytest and its watcher share, for what changes several times in every test."""

from __future__ import annotations

import mmap
import os

_SIZE = 64
# The places in `numbers` and in `times`. Each value is one aligned word, so nobody sees half of one.
POSITION, OWNER, NOTICE_COUNT, SCHEDULES = range(4)
DEADLINE, LIMIT, SEARCH_BEGAN = range(4, 7)  # the last is 0 unless a search is under way
STEP_BITS = 4  # a position is a serial number, and below it the step's place in messages.STEPS


class SharedPage:
    def __init__(self, folder: str) -> None:
        descriptor = os.open(os.path.join(folder, "page"), os.O_RDWR | os.O_CREAT, 0o600)
        try:
            os.ftruncate(descriptor, _SIZE)
            page = memoryview(mmap.mmap(descriptor, _SIZE))
        finally:
            os.close(descriptor)
        self.numbers, self.times = page.cast("q"), page.cast("d")

    def detach(self) -> None:
        """For a forked child, which may run on through pytest's hooks but does not speak for pytest."""
        page = memoryview(bytearray(_SIZE))
        self.numbers, self.times = page.cast("q"), page.cast("d")
