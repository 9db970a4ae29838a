"""Notice the files and folders that a schedule depends on, and that an earlier one has left behind."""

from __future__ import annotations

import stat
from os import fsencode, lstat
from time import clock_gettime_ns

from ....cpython import native
from ....recording import journal
from .. import log

_MOST_PATHS = 2000
_FILE_CLOCK = 5  # CLOCK_REALTIME_COARSE, by which the kernel stamps files


def file_time() -> int:
    return clock_gettime_ns(_FILE_CLOCK)


class Leftovers:
    def __init__(self, search_began: int, schedule_began: int) -> None:
        self._search_began, self._schedule_began = search_began, schedule_began
        self._seen: set[str] = set()

    def look_at(self, path: str) -> None:
        """A folder changes with each of its entries, so it counts only if it is new."""
        if (
            path.startswith(journal.folder)
            or path in self._seen
            or len(self._seen) > _MOST_PATHS
            or not self._search_began
        ):
            return
        self._seen.add(path)
        try:
            status = lstat(path)
        except (OSError, ValueError):
            return
        changed = native.birth_time(fsencode(path)) if stat.S_ISDIR(status.st_mode) else status.st_ctime_ns
        if self._search_began <= changed <= self._schedule_began and not stat.S_ISSOCK(status.st_mode):
            log.write(log.Leftover(path))
