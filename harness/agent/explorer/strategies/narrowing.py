"""Where most schedules of a long program have their switch points, and when one has them all.

Those with all of them find the races that the others cannot reach, and show which functions the others need.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ...cpython import versions
from ..core.operations import WRITES
from ..core.schedule import Loops
from ..points.sharing import RACY
from .profile import Profile, Visits

_WIDE, _LONG = 1000, 10_000  # steps; beyond, most schedules leave functions out, and skim loops
_UPKEEP = 3000  # what a schedule costs without any steps, in steps
_COST = 12  # a schedule in full also surveys, so it takes about three times as long for each step
_LEAST_SPARE = 300  # steps for the functions that are not racy
_FIRST_IN_FULL, _LEAST_GAP, _LONGEST_GAP, _SOON = 8, 4, 100, 100  # schedules


class Narrowing:
    def __init__(self) -> None:
        self.in_full = Profile()  # of the first schedule
        self.is_on = self.has_changed = False
        self._goes_away, self._next_in_full = False, _FIRST_IN_FULL
        self._turns_in_full = 0
        self._shares: dict[str, tuple[int, int]] = {}  # by function: its part, and its steps
        self._functions: tuple[str, ...] = ()

    def loops(self, stretch: int) -> Loops:
        return Loops(stretch, self.skims, self._functions)

    @property
    def skims(self) -> bool:
        """See `points/tracing.py`."""
        return self.in_full.steps > _LONG and not versions.HAS_MONITORING

    def has(self, function: str) -> bool:
        return function in self._functions or not self._functions or not function

    def turn_in_full(self, number: int, narrow: Profile, stretch: int) -> Loops | None:
        """None if this schedule is a narrow one. The others get about a fifth of the time, and ever less."""
        if number < self._next_in_full:
            return None
        self._turns_in_full += 1
        gap, shared = _COST * (self.in_full.steps + _UPKEEP) // (narrow.steps + _UPKEEP), self.in_full.shared
        skimmed = [one for one in self.in_full.all() if self.skims and narrow.lacks(one) and self.has(one.function)]
        hides_a_write = any(one.verb == WRITES and one.key in shared for one in skimmed)
        if hides_a_write and number < _SOON:
            gap = 0
        self._next_in_full = number + min(max(gap, _LEAST_GAP) + number // 16, number, _LONGEST_GAP)
        return Loops(stretch, self.skims and not hides_a_write and self._turns_in_full % 5 != 0)

    def learn_the_first(self, sample: Sequence[Visits], *, went_away: bool) -> None:
        self.in_full.learn(sample)
        self.is_on, self._goes_away = self.in_full.steps > _WIDE, went_away

    def misleads(self, loops: Loops, *, went_away: bool) -> bool:
        """Whether a loop without switch points seems to have waited for another thread."""
        return bool(self.is_on and (loops.skims or loops.functions) and went_away and not self._goes_away)

    def learn_sharing(self, shares: Iterable[tuple[str, int, int]]) -> None:
        for name, part, steps in shares:
            known = self._shares.get(name, (part, steps))
            self._shares[name] = min(known[0], part), known[1]
        spare, chosen = max(_LEAST_SPARE, self.in_full.steps // 50), set(self._functions)
        for name, (part, steps) in sorted(self._shares.items(), key=lambda item: item[1]):
            if part == RACY:
                chosen.add(name)
            elif steps <= spare:
                spare -= steps
                chosen.add(name)
        self.has_changed |= len(chosen) > len(self._functions)
        self._functions = tuple(sorted(chosen))
