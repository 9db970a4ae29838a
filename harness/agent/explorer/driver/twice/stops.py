"""Make a schedule from a few stops: each run goes on until it ends, must wait, or comes to a stop of its own."""

from __future__ import annotations

import sys
from collections import Counter

from ....frames import stacks
from ....wire.record import Record
from ...core.actors import MAIN, Actor, ThreadActor
from ...core.clock import clock
from ...core.operations import NATIVE, READS, TAKES_THE_GIL, WRITES, Site
from ..guide import Guide
from .authors import LIBRARY, OWN, STANDARD, TRUSTED, Authors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Sequence

FIRST, SECOND = "0.1", "0.2"  # the threads of the two runs
HERE, NEXT_STEP, BACK_IN_THE_TEST = range(3)
_MOST_STEPS = 2000  # that are told of each switch
_MOST_SKIPS = 50
_NATIVE_VISITS = 2
_NATIVE_AIMS = ("acquires", TAKES_THE_GIL, READS, WRITES)


class Stop(Record):
    """A thread gives way at one visit to one place, or else as soon as it is past that."""

    actor: str
    place: str
    visit: int
    when: int = HERE


class Orders(Record):
    stops: Sequence[Stop] = ()
    sleeps_through: bool = False  # A sleep gives the other run no turn, so that a call is in one piece.
    lists_places: bool = False
    coasts: bool = False  # A run with no stop ahead has no switch points, so little is known of its later switches.


class Step(Record):
    place: str
    visit: int
    key: str
    function: str
    is_own: bool = False
    is_a_write: bool = False


class Switch(Record):
    """A run has lost its turn before its end."""

    actor: str
    steps: Sequence[Step]  # from its last one in the test's own code
    is_a_pause: bool
    is_in_the_library: bool


class NativeStep(Record):
    """Of the first run, inside an extension."""

    site: int
    at: tuple[str, int, str]
    call: Step  # its last one in the test's own code
    step: Step


class Happened(Record):
    switches: Sequence[Switch] = ()  # before the first failure
    places: Sequence[Step] = ()  # of the first run, in order, each with its last visit
    native_steps: Sequence[NativeStep] = ()  # the first few at each place


class _Trail:
    def __init__(self) -> None:
        self.visits: dict[str, int] = {}
        self.sites: dict[str, Site] = {}
        self.recent: list[tuple[Site, int]] = []  # from the last step in the test's own code
        self.waits_for: int | None = None  # the `when` of a stop that it has passed


class Stops(Guide):
    def __init__(self, orders: Orders, authors: Authors) -> None:
        self._orders, self._authors = orders, authors
        self._stops = {stop[:3]: stop.when for stop in orders.stops}
        self._left = Counter(stop.actor for stop in orders.stops)
        self._trails = {FIRST: _Trail(), SECOND: _Trail()}
        self._due: Actor | None = None
        self._running: Any = None
        self._switches: list[Switch] = []
        self._has_failed = self._has_ended = False
        self._skips = 0
        self._native_steps: dict[Site, list[NativeStep]] = {}

    def on_failure(self) -> None:
        self._has_failed = True

    def on_end(self) -> None:
        self._has_ended = True

    def look(self, me: ThreadActor, site: Site | None, subject: int) -> None:
        trail = self._trails.get(me.name)
        if site is None or trail is None:
            return
        place, is_own = site.place, self._is_own(site)
        visit = trail.visits[place] = trail.visits.get(place, 0) + 1
        trail.sites[place] = site
        if is_own:
            trail.recent.clear()
        trail.recent.append((site, visit))
        if self._orders.lists_places and me.name == FIRST and me.is_in_a_callback and site.verb in _NATIVE_AIMS:
            self._list_a_native_step(site, visit, self._step(*trail.recent[0]))
        when = self._stops.get((me.name, place, visit))
        if when == HERE or trail.waits_for == NEXT_STEP or (trail.waits_for == BACK_IN_THE_TEST and is_own):
            self._due, trail.waits_for = me, None
            self._left[me.name] -= 1
        else:
            self._due, trail.waits_for = None, trail.waits_for if when is None else when
        if self._orders.coasts and not self._left[me.name] and not me.coasts:
            me.coasts, me.quiet = True, me.quiet + 1

    def _list_a_native_step(self, site: Site, visit: int, call: Step) -> None:
        listed = self._native_steps.setdefault(site, [])
        if len(listed) < _NATIVE_VISITS and call.is_own:
            listed.append(NativeStep(site.id, (site.file, site.line, NATIVE), call, self._step(site, visit)))

    def _is_own(self, site: Site) -> bool:
        return site.action is not None and self._authors.of(site.file) in OWN

    def choose(self, candidates: list[Actor], current: Actor | None) -> Actor | None:
        if current is not None and (current is not self._due or self._has_failed):
            return current
        if current is None and self._sleeps_through():
            return None
        last, self._due = self._running, None
        ready = [actor for actor in candidates if actor is not current and not actor.in_timed_wait]
        if current is None and last is not None and last.is_in_a_library:  # Its call goes on in the library's threads.
            for actor in ready:
                if actor is last or getattr(actor, "is_native", False):
                    return actor
        if self._orders.sleeps_through and last in ready and last.timed_out:
            return last  # type: ignore[no-any-return]
        chosen = next((actor for actor in ready if actor.name != MAIN), current or (ready or candidates)[0])
        if last is not None and chosen is not last and not last.ended and not self._has_failed:
            self._note_the_switch(last, is_a_pause=current is not None)
        self._running = chosen
        return chosen

    def _sleeps_through(self) -> bool:
        """Let the time pass at once, unless the sleeper seems to wait for the other run."""
        last = self._running
        if not (self._orders.sleeps_through and last is not None and last.in_timed_wait) or self._skips > _MOST_SKIPS:
            return False
        if not last.wait.is_a_sleep and last.wait.inputs is None:
            return False
        self._skips += 1
        clock.skip_to(last.wait.deadline)
        return True

    def _note_the_switch(self, actor: ThreadActor, *, is_a_pause: bool) -> None:
        trail = self._trails.get(actor.name)
        if trail is None or not trail.recent:
            return
        recent = [trail.recent[0], *trail.recent[1:][-_MOST_STEPS:]]
        codes = [frame.f_code for frame in stacks.walk(sys._current_frames().get(actor.ident))]
        authors = [self._authors.of(code.co_filename) for code in codes]
        is_in_the_library = next((author for author in authors if author not in (STANDARD, TRUSTED)), "") == LIBRARY
        self._switches.append(Switch(actor.name, [self._step(*one) for one in recent], is_a_pause, is_in_the_library))

    def _step(self, site: Site, visit: int) -> Step:
        return Step(site.place, visit, site.key, site.function, self._is_own(site), site.verb == "writes")

    def findings(self) -> Happened:
        first = self._trails[FIRST]
        places = first.visits.items() if self._orders.lists_places else ()
        switches = () if self._has_ended and not self._has_failed else self._switches
        native_steps = [one for listed in self._native_steps.values() for one in listed]
        return Happened(switches, [self._step(first.sites[place], visits) for place, visits in places], native_steps)
