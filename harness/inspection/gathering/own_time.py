"""Measure the time that a process has had for something, without the time in which it waited for a processor."""

from __future__ import annotations

import os
import time

from ..linux import procfs

_LOOK_SECONDS = 0.05
_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")


class OwnTime:
    """Without /proc, it is the time by the clock."""

    def __init__(self, pid: int) -> None:
        self._pid, self._looked = pid, time.monotonic()
        self._began = self._spent = _processor_seconds(pid)
        self._asleep = 0.0

    def has_passed(self, seconds: float, *, asleep: float) -> bool:
        """Whether it has computed for `seconds`, or all of its threads have slept for `asleep` seconds."""
        now = time.monotonic()
        if now - self._looked >= _LOOK_SECONDS:
            before, self._spent = self._spent, _processor_seconds(self._pid)
            if self._began is None:
                self._asleep += (now - self._looked) * asleep / seconds
            elif self._spent is None:  # it has ended
                return True
            elif self._spent - (before or 0) < _LOOK_SECONDS / 4 and not _wants_a_processor(self._pid):
                self._asleep += now - self._looked
            self._looked = time.monotonic()
        return self._asleep >= asleep or (self._spent or 0) - (self._began or 0) >= seconds


def _fields(folder: str) -> list[bytes]:
    """Those of `stat`, from the state on. The name before it may have any character."""
    try:
        return procfs.read(f"{folder}/stat").rpartition(b")")[2].split()
    except OSError:
        return []


def _processor_seconds(pid: int) -> float | None:
    fields = _fields(f"/proc/{pid}")
    return (int(fields[11]) + int(fields[12])) / _TICKS_PER_SECOND if fields else None


def _wants_a_processor(pid: int) -> bool:
    try:
        tids = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return False
    return any(_fields(f"/proc/{pid}/task/{tid}")[:1] in ([b"R"], [b"D"]) for tid in tids)
