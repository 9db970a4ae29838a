"""Find the lowest limit on delays under which a schedule still goes wrong."""

from __future__ import annotations

from ..core.rules import rules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable

    from ..core.schedule import Turn
    from .fork_server import ForkServer
    from .shrinking import Trial

OVERRUN = 0.7  # seconds beyond a time budget; its few trials are worth more than the shrinking that used up the time
_UNIT = 1000  # microseconds


def find(turns: list[Turn], trial: Trial, server: ForkServer, has_time: Callable[[], bool]) -> tuple[list[Turn], int]:
    """Bisect, after a first try with no delay at all. Return the turns as they then happen, and the limit."""
    given = least = rules.max_delay
    too_low, limit = 0, 0
    while limit < least and (not limit or has_time()):
        server.retire()  # A worker keeps the limit that it was forked with.
        rules.max_delay = limit
        happened = trial(turns)
        if happened is None:
            too_low = limit
        else:
            turns, least = happened, limit
        limit = max((too_low + least) // 2 // _UNIT * _UNIT, too_low + _UNIT)
    server.retire()
    rules.max_delay = given
    return turns, least
