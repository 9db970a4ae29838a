"""What a waiting process notices of the one that has the turn: that it has died, or is stuck in native code."""

from __future__ import annotations

from time import clock_gettime_ns

from ...core.clock import real, real_sleep
from .. import outside

_ASLEEP, _AT_WORK = 0.01, 5.0  # seconds without an event, after which the others go on
_FOR_AN_END, _MOMENT = 2.0, 0.00005
_PROCESS_CLOCK = 2  # the low bits of the id of a process's clock


def _processor_time(pid: int) -> int:
    try:
        return clock_gettime_ns(~pid << 3 | _PROCESS_CLOCK)
    except OSError:
        return -1


def outwait_the_end(pid: int) -> None:
    """Only then are its pipes closed and its locks free. It may block on the way, as at a full pipe."""
    began = real()
    while not outside.has_ended(pid) and real() < began + _FOR_AN_END:
        if real() > began + _ASLEEP and not outside.is_at_work(pid):
            return
        real_sleep(_MOMENT)


def outwait_a_signal(pid: int) -> None:
    """Until it has died of it, or sleeps again."""
    deadline = real() + _FOR_AN_END
    while outside.is_at_work(pid) and real() < deadline:
        real_sleep(_MOMENT)


class Watch:
    """Of one silence, which ends with the next event."""

    def __init__(self, events: int) -> None:
        self.events, self.since = events, real()
        self._used, self._asleep_since = -1, self.since

    @property
    def seconds(self) -> float:
        return real() - self.since

    def has_stalled(self, pid: int, grace: float) -> bool:
        """A process with threads never seems asleep, because its own scheduler looks after them."""
        used, self._used = self._used, _processor_time(pid)
        if used != self._used:
            self._asleep_since = real()
        if self.seconds > _AT_WORK + grace:
            return True
        if real() < self._asleep_since + _ASLEEP + grace or outside.is_at_work(pid):
            return False
        return _processor_time(pid) == self._used
