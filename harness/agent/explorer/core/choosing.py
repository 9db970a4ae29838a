"""Offer the strategy the threads that may go on, and let time pass when there is none."""

from __future__ import annotations

from . import gaps
from .actors import ThreadActor
from .clock import real_sleep
from .interfaces import Outside, Strategy
from .roster import Control, Roster
from .rules import USUAL_MAX_DELAY, rules
from .schedule import POLLING
from .timers import Timers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

__tracebackhide__ = True

_RETRY_SECONDS = 0.001


class Chooser:
    def __init__(
        self,
        strategy: Strategy,
        outside: Outside,
        control: Control,
        roster: Roster,
        timers: Timers,
        give_up: Callable[[str], None],
    ) -> None:
        """`give_up` gets the verdict on a schedule that has no end in sight."""
        self._outside, self._control, self._roster, self._timers = outside, control, roster, timers
        self._clock = timers.clock
        self._ask: Callable[..., Any] = strategy.choose  # It gives back one of the threads that it is given.
        self._asks_always, self._give_up = strategy.sees_objects, give_up
        self.idle_ticks = 0  # how often time has been skipped because no thread could run
        self.gaps: set[str] = set()
        self.heard_outside = False  # A thread has waited on its descriptors in real time.

    def choose(self, current: ThreadActor | None) -> ThreadActor | None:
        """With no `current`, the turn must go to somebody else. None means that only the outside can help."""
        roster = self._roster
        while True:
            if roster.away or roster.news or self._timers.waiting or roster.polling:
                self._catch_up()
            candidates = roster.ready if current else [one for one in roster.ready if not one.pace.is_held_back]
            if not candidates:
                if not self._pass_time():
                    return None
                continue
            chosen = self._one_of(candidates, current)
            if chosen is not None:
                return chosen
            real_sleep(_RETRY_SECONDS)  # The strategy wants a thread that is not back yet.

    def choose_among(self, candidates: list[ThreadActor]) -> ThreadActor:
        chosen: ThreadActor | None = self._ask(candidates, None)
        while chosen is None:
            real_sleep(_RETRY_SECONDS)
            chosen = self._ask(candidates, None)
        return chosen

    def _one_of(self, candidates: list[ThreadActor], current: ThreadActor | None) -> ThreadActor | None:
        if self._control.is_unexplored:
            return candidates[0]
        expiring = self._next_to_expire() if self._timers.waiting else None
        if expiring is not None and self._roster.lacks_the_gil(expiring):
            expiring = None
        if expiring is not None:
            candidates = [*candidates, expiring]
        elif self._control.is_alone or (current and len(candidates) == 1 and not self._asks_always):
            return candidates[0]
        chosen: ThreadActor | None = self._ask(candidates, current)
        if expiring is not None and chosen is expiring:
            self._timers.end_early(expiring)
            self._catch_up()
        return chosen

    def _catch_up(self) -> None:
        for actor in self._roster.away:
            self._outside.settle(actor, self._roster.news)
        self._roster.catch_up()

    def _next_to_expire(self) -> ThreadActor | None:
        """The timed wait that may end although a thread could run. If an earlier one may not, that is a gap."""
        expiring, first = self._timers.next_to_end_early(), self._timers.earliest()
        if expiring is not first and not self._control.is_alone:
            self.gaps.add(gaps.SLEEP if first.wait.is_a_sleep else gaps.TIMEOUT)
            if self._timers.is_held_by_a_low_limit(first):
                self.gaps.add(gaps.DELAY)
        return expiring

    def _pass_time(self) -> bool:
        """Return whether a thread may be able to run now."""
        roster = self._roster
        if roster.ready:
            self._pass_time_in_loops()
            return True
        company = self._outside.company
        if company is not None and company.wait():
            return not self._control.has_let_go
        first = self._timers.earliest() if self._timers.waiting else None
        listener = self._outside.listener() if first is None and roster.polling else None
        if listener is not None:
            self.heard_outside = True
            roster.time_out(listener)
            return True
        if first is None or self._outside.expects_news(first.wait.deadline - self._clock.now):
            self.heard_outside |= bool(roster.polling and first)
            return False
        self._clock.skip_to(first.wait.deadline)
        first.pace.begin_a_run()
        self.idle_ticks += 1
        if self.idle_ticks >= self._outside.most_idle_ticks:
            self._give_up(POLLING)
        return not self._control.has_let_go

    def _pass_time_in_loops(self) -> None:
        """All threads that could run are held back."""
        # To take a loop for endless is to skip time while work could run, so a low limit forbids it in a replay.
        may_guess = not self._outside.is_patient or rules.max_delay >= USUAL_MAX_DELAY
        self._timers.pass_during_loops(self._roster.ready, may_guess)
        if self._outside.company is not None:
            self._outside.company.give_way()
        if self._outside.expects_news():
            self._clock.mark()
            real_sleep(0.0002)
            self._clock.catch_up()
        for actor in self._roster.ready:
            actor.pace.is_held_back = False
