"""When a thread must give way, so that a loop cannot keep the others from running for ever."""

from __future__ import annotations

import sys

from .operations import WHILE_LAP, Site
from .rules import rules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Sized

# What a thread must do at a step. After a long run it waits until no other thread can go on. In a loop that has had
# many long runs, it also lets just one other thread go first at each of the loop's sites.
GO_ON, END_A_LONG_RUN, LET_ONE_GO_FIRST = range(3)

_LAPS = 32 * WHILE_LAP
_LONGEST_RUN = 10_000  # steps; a loop in code outside the scope has no laps to count
_RUNS_IN_A_ROUND = 8
_MOST_SKIPPED = 500_000  # steps in one run
_MOST_REFUSALS = 2
_STEPS_OF_A_SKIPPED_VISIT = 2


class Pace:
    """How long one thread has run."""

    def __init__(self, stretch: int) -> None:
        """`stretch` says how much longer than usual a run may be."""
        self._most_laps = _LAPS * stretch
        self._longest_run = _LONGEST_RUN * max(min(stretch, 8), stretch // 8) if rules.is_fair else sys.maxsize
        self.steps = 0  # at sites that are not minor
        self._skipped_steps = 0  # a guess at those that thinning has left out
        self.is_held_back = False  # It has ended a long run, and the others go first.
        self.loop: Site | None = None  # where its last long run ended
        self.loop_began_at = self.work_before_loop = 0  # the virtual time and its work, at the first such end there
        self.all_laps: dict[Site, int] = {}  # for `points/tracing.py`
        self._laps: dict[int, int] = {}  # in this run, by the id of a site
        self._runs = self._steps_before_run = self._skipped_before_run = self._work_charged = 0
        self._sites_of_this_round: set[Site] | None = None
        self._sites_of_last_round: set[Site] = set()  # those at which it has not given way yet
        self._last_wait, self._refusals = (0, 0), 0

    @property
    def work(self) -> int:
        """What virtual time goes by."""
        return self.steps + self._skipped_steps

    def count_skipped(self, visits: int) -> None:
        self._skipped_steps += visits * _STEPS_OF_A_SKIPPED_VISIT
        if self._skipped_steps - self._skipped_before_run > _MOST_SKIPPED:  # The run ends at its next step.
            self._steps_before_run = -self._longest_run

    def count(self, site: Site, ready: Sized) -> int:
        """Count a step, and return what the thread must do there."""
        self.steps += 1
        if self._sites_of_this_round is not None:
            # A long run ends at the same site each time, where the thread may hold just what the others need.
            self._sites_of_this_round.add(site)
            if site in self._sites_of_last_round and len(ready) > 1:
                self._sites_of_last_round.remove(site)
                return LET_ONE_GO_FIRST
        if site.lap:
            laps = self._laps[site.id] = self._laps.get(site.id, 0) + site.lap
            if laps >= self._most_laps:
                return END_A_LONG_RUN
        return END_A_LONG_RUN if self.steps - self._steps_before_run > self._longest_run else GO_ON

    def begin_a_run(self) -> None:
        """After a long one, or after a sleep during which no thread could run."""
        self._laps.clear()
        self._runs, self._steps_before_run, self._skipped_before_run = self._runs + 1, self.steps, self._skipped_steps
        if self._runs % _RUNS_IN_A_ROUND == 0 and rules.is_fair:
            self._sites_of_last_round, self._sites_of_this_round = self._sites_of_this_round or set(), set()

    def note_loop(self, site: Site, now: int) -> None:
        if self.loop is not site:
            self.loop, self.loop_began_at, self.work_before_loop = site, now, self.work

    def take_uncharged_work(self) -> int:
        """The steps since this was last asked, for which no virtual time has passed yet."""
        work, self._work_charged = self.work - self._work_charged, self.work
        return work

    def note_wait(self, subject: int) -> None:
        """To wait for the same thing with no step between is to have woken and found it taken again."""
        wait = subject, self.steps
        self._last_wait, self._refusals = wait, self._refusals + 1 if wait == self._last_wait else 0

    @property
    def is_starved(self) -> bool:
        return self._refusals >= _MOST_REFUSALS and rules.is_fair
