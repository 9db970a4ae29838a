"""Where most schedules of a long program have their switch points, and when one has them all.

Those with all of them find the races that the others cannot reach, and show which functions the others need.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from ..core.actors import MAIN
from ..core.operations import SYNC
from ..core.schedule import Loops
from ..points.sharing import RACY
from .profile import Profile, Visits

_WIDE = 1000  # steps; beyond, most schedules leave functions out
_LONG = 5000  # steps; beyond, a schedule supports no claim (`points/overlaps.py`), and so may be thinned
_STEPS_FOR_EACH_STRETCH, _STEPS_FOR_EACH_SCHEDULE = 300, 100  # before a narrow schedule is thinned, and one in full
_DEEP_TURNS = 4  # One in so many of the schedules in full is thinned only late.
_UPKEEP = 3000  # what a schedule costs without any steps, in steps
_COST = 24  # A schedule in full also surveys, and needs a process of its own.
_COSTLY = 2000  # steps; a function with more that only a later survey names is left to the schedules in full
_LEAST_SPARE = 300  # steps for the functions that are not racy
_FIRST_IN_FULL, _LATEST_FIRST_IN_FULL, _LEAST_GAP, _LONGEST_GAP = 8, 24, 4, 100  # schedules

# The skipped visits before threads coast: in a stress loop, in the first schedule, and where long loops share nothing.
_COASTS_SOON, _COASTS_AT_FIRST, _COASTS_LATE = 30_000, 100_000, 1_000_000
_SKIPS_FOR_EACH_STEP = 15  # that a schedule takes before it is thinned
_OFTEN = 10  # visits to a site

FIRST_LOOPS = Loops(thins_after=_LONG, coasts_after=_COASTS_AT_FIRST)


def is_a_workers_own(visits: Visits) -> bool:
    return visits.actor != MAIN and not visits.is_standard and visits.key != SYNC


class Narrowing:
    def __init__(self) -> None:
        self.in_full = Profile()  # of the first schedule
        self.is_on = self.has_changed = self.thins = False
        self._goes_away, self._next_in_full = False, _FIRST_IN_FULL
        self._turns_in_full, self._shares_in_a_loop = 0, False
        self.is_blind = False  # One worker of a pool has done all the work, so the surveys could see no sharing.
        self._surveys = 0
        self._shares: dict[str, tuple[int, int]] = {}  # by function: its part, and its steps
        self.racy_sites: set[int] = set()  # at which a survey has seen a conflict outside a common lock
        self._functions: tuple[str, ...] = ()

    def loops(self, stretch: int) -> Loops:
        loops = self._thinned(stretch, (stretch - 1) * _STEPS_FOR_EACH_STRETCH)
        return loops._replace(functions=self._functions) if self.is_on else loops

    def _thinned(self, stretch: int, steps_in_full: int) -> Loops:
        """If the long loops share nothing, the race comes after them, where a thread that coasts would not stop."""
        if not self.thins:
            return Loops(stretch)
        skips = (_COASTS_SOON if self._shares_in_a_loop else _COASTS_LATE) + _SKIPS_FOR_EACH_STEP * steps_in_full
        return Loops(stretch, thins_after=steps_in_full, coasts_after=skips)

    def has(self, function: str) -> bool:
        return function in self._functions or not self._functions or not function

    def turn_in_full(self, number: int, narrow: Profile, stretch: int) -> Loops | None:
        """None if this schedule is a narrow one. The others get about a fifth of the time, and ever less."""
        if self.is_blind:
            return self._thinned(1, 0)._replace(coasts_after=_COASTS_SOON if self.thins else 0)
        gap = _COST * (self.in_full.steps + _UPKEEP) // (narrow.steps + _UPKEEP)
        if number < max(self._next_in_full, min(gap // 4, _LATEST_FIRST_IN_FULL)):
            return None
        self._next_in_full = number + min(max(gap, _LEAST_GAP) + number // 16, 2 * number, _LONGEST_GAP)
        self._turns_in_full += 1
        steps_in_full = 0 if self._turns_in_full % _DEEP_TURNS else max(_LONG, number * _STEPS_FOR_EACH_SCHEDULE)
        return self._thinned(stretch, steps_in_full)

    def learn_the_first(self, sample: Sequence[Visits], *, went_away: bool) -> None:
        self.in_full.learn(sample)
        self.is_on, self._goes_away = self.in_full.steps > _WIDE, went_away
        self.is_blind = len(self.in_full.actors) > 2

    def misleads(self, loops: Loops, *, went_away: bool) -> bool:
        """Whether a loop without switch points seems to have waited for another thread."""
        return bool(self.is_on and loops.functions and went_away and not self._goes_away)

    def learn_sharing(self, shares: Iterable[tuple[str, int, int, list[int]]], sample: Sequence[Visits]) -> None:
        is_first, self._surveys = self.is_blind or not self._surveys, self._surveys + 1
        workers = {visits.actor for visits in sample if is_a_workers_own(visits)}
        self.is_blind &= len(workers) == 1 and self._surveys == 1
        for name, part, steps, racy_sites in shares:
            if steps > _COSTLY and not is_first and name not in self._functions:
                continue
            self.racy_sites.update(racy_sites)
            known = self._shares.get(name, (part, steps))
            self._shares[name] = min(known[0], part), known[1]
        visits: Counter[int] = Counter()
        for one in self.in_full.all():
            if one.key == SYNC or one.site in self.racy_sites:
                visits[one.site] += one.times
        self._shares_in_a_loop = any(times > _OFTEN for times in visits.values())
        spare, chosen = max(_LEAST_SPARE, self.in_full.steps // 50), set(self._functions)
        for name, (part, steps) in sorted(self._shares.items(), key=lambda item: item[1]):
            if part == RACY:
                chosen.add(name)
            elif steps <= spare:
                spare -= steps
                chosen.add(name)
        self.has_changed |= len(chosen) > len(self._functions)
        self._functions = tuple(sorted(chosen))
