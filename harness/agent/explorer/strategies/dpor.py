"""Dynamic partial-order reduction with source sets and sleep sets: Abdulla, Aronis, Jonsson and Sagonas, "Optimal
Dynamic Partial Order Reduction", POPL 2014 (their first algorithm, which is not the optimal one).

Two schedules are equivalent if they differ only in the order of steps that do not conflict. After each schedule, every
race in it asks for one in which its two steps come the other way round. A thread sleeps where all that it could begin
has been tried. Beyond the paper: a wait for a lock races with the step that took the lock, and not with its release;
and where a short timeout could expire, every choice is tried.
"""

from __future__ import annotations

from operator import attrgetter

from ...hooks.locks import RLock
from ...wire.record import Record
from ..core.actors import Actor
from ..core.interfaces import Strategy
from ..core.operations import DOES_ANYTHING, conflict
from .races import Event, reversals

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Dict, List, Sequence, Tuple

    Tried = Dict[str, bool]  # the threads, each with whether its step touched more than was foreseen
    Orders = List[Tuple[str, int, Tried]]  # for each step: who takes it, of how many, and who has before

_MOST_STEPS = 2000
_TO_GUESS_FROM = 12  # schedules


class Findings(Record):
    steps: Sequence[tuple[str, int, bool]]  # who took each, of how many, and whether it touched more than was foreseen
    to_try: Sequence[tuple[int, tuple[str, ...]]]  # at this step, one of these threads must be tried
    orders_of_a_lock: float  # the most that the takings of one lock could come in


def _is_held(lock: Any) -> bool:
    return bool(lock.locked()) if type(lock).__name__ == "lock" else "<locked" in RLock.__repr__(lock)


def _orders_of_a_lock(events: list[Event]) -> float:
    takings: dict[int, dict[str, int]] = {}
    orders: dict[int, float] = {}
    for event in events:
        if event.wanted:
            counts = takings.setdefault(event.wanted, {})
            counts[event.actor] = counts.get(event.actor, 0) + 1
            orders[event.wanted] = orders.get(event.wanted, 1) * sum(counts.values()) / counts[event.actor]
    return max(orders.values(), default=1)


class Dpor(Strategy):
    sees_objects = True

    def __init__(self, random: object, profile: object, orders: Orders) -> None:
        self._orders, self._reliable = orders, True
        self._events: list[Event] = []
        self._asleep: dict[Actor, bool] = {}
        self._useful = _MOST_STEPS  # from this step on, the schedule repeats an earlier one
        self._ready: list[Actor] = []
        self._follows: dict[Actor, list[int]] = {}  # the steps that let each go on
        self._latest: dict[Actor, int] = {}
        self._locks: dict[int, Any] = {}
        self._running: Actor | None = None

    def demote(self, actor: Actor) -> None:
        self._reliable = False

    def choose(self, candidates: list[Actor], current: Actor | None) -> Actor:
        at = len(self._events)
        self._reliable &= at < _MOST_STEPS
        if not self._reliable:
            return current or candidates[0]
        self._end_the_step()
        ready = [actor for actor in candidates if not actor.in_timed_wait]
        self._note_the_ready(ready, current)
        held = {address for address, lock in self._locks.items() if _is_held(lock)}
        tries_all = len(ready) < len(candidates)  # A timeout could expire here.
        able = candidates if tries_all else [actor for actor in ready if id(actor.wanted) not in held]
        chosen = self._select(candidates, able or ready[:1], current)
        self._events.append(self._event(chosen, held, able, len(candidates), tries_all=tries_all))
        self._running, self._latest[chosen] = chosen, at
        return chosen

    def _note_the_ready(self, ready: list[Actor], current: Actor | None) -> None:
        """One that has just become ready follows the step that woke it. After a timeout, it follows all steps."""
        at = len(self._events)
        for actor in ready:
            if actor not in self._ready or (actor is self._running and current is None):
                follows = self._follows.setdefault(actor, [])
                if actor.timed_out:
                    follows += self._latest.values()
                elif at:
                    follows.append(at - 1)
            if actor.wanted is not None:
                self._locks[id(actor.wanted)] = actor.wanted
        self._ready = ready

    def _event(self, chosen: Actor, held: set[int], able: list[Actor], count: int, *, tries_all: bool) -> Event:
        touches = [*chosen.touches, DOES_ANYTHING] if chosen.in_timed_wait else list(chosen.touches)
        options, asleep = [actor.name for actor in able], [actor.name for actor in self._asleep]
        wanted = 0 if chosen.wanted is None else id(chosen.wanted)
        return Event(
            chosen.name, touches, self._follows.pop(chosen, []), wanted, held, options, asleep, tries_all, count
        )

    def _select(self, candidates: list[Actor], able: list[Actor], current: Actor | None) -> Actor:
        at = len(self._events)
        if at < len(self._orders):
            name, count, tried = self._orders[at]
            self._asleep.update({actor: tried[actor.name] for actor in candidates if actor.name in tried})
            chosen = next((actor for actor in candidates if actor.name == name), None)
            self._reliable &= chosen is not None and count == len(candidates)
            return chosen or candidates[0]
        awake = [actor for actor in able if actor not in self._asleep]
        if not awake:
            self._useful, awake, self._asleep = min(self._useful, at), able, {}
        if current is not None and current in awake:
            return current
        # The oldest thread mostly joins the others. If it were left to go on alone, its steps would go unseen, and so
        # race with the end of every other.
        return min(awake, key=attrgetter("name"))

    def _end_the_step(self) -> None:
        actor = self._running
        if actor is None or actor.other_touches is None:
            return
        event = self._events[-1]
        event.touches += actor.other_touches
        event.touched_more = bool(actor.other_touches)
        self._follows.setdefault(actor, []).extend(self._latest[one] for one in actor.joined if one in self._latest)
        actor.other_touches, actor.joined = [], []
        writes = any(touch[2] for touch in event.touches)
        for other, touched_more in list(self._asleep.items()):
            if other.in_timed_wait or (touched_more and writes) or conflict(other.touches, event.touches):
                del self._asleep[other]

    def findings(self) -> Findings | None:
        """None if this schedule does not show what else there is to try."""
        self._end_the_step()
        last, events = self._running, self._events
        is_cut_off = any(actor is not last and not getattr(actor, "ended", True) for actor in self._ready)
        if not self._reliable or is_cut_off or len(events) < len(self._orders):
            return None
        steps = [(event.actor, event.count, event.touched_more) for event in events[: self._useful]]
        to_try = {one for one in reversals(events, max(len(self._orders) - 1, 0)) if one[0] < self._useful}
        return Findings(steps, sorted(to_try), _orders_of_a_lock(events))


class _Choice:
    def __init__(self, actor: str, count: int) -> None:
        self.actor, self.count, self.touched_more = actor, count, False
        self.tried: Tried = {}
        self.left: list[str] = []


class Planner:
    """It goes through the choices depth first."""

    def __init__(self) -> None:
        self.exhausted = self.given_up = False
        self.orders: Orders = []
        self._runs, self._at_least = 0, 0.0
        self._path: list[_Choice] = []

    def schedules_left(self) -> float:
        """A guess, from the locks, and from how far it has come at each choice on the way to the current schedule."""
        done, share = 0.0, 1.0
        for choice in self._path:
            share /= 1 + len(choice.tried) + len(choice.left)
            done += share * len(choice.tried)
        by_progress = self._runs * (1 - done) / max(done, 1e-9) if self._runs > _TO_GUESS_FROM else 0
        return max(by_progress, self._at_least - self._runs)

    def learn(self, findings: Findings | None) -> None:
        path, self._runs = self._path, self._runs + 1
        if findings is None:
            self.given_up = True
            return
        self._at_least = self._at_least or findings.orders_of_a_lock
        path += [_Choice(actor, count) for actor, count, _ in findings.steps[len(path) :]]
        for choice, step in zip(path, findings.steps):
            choice.touched_more |= step[2]
        for at, names in findings.to_try:
            choice = path[at]
            if not any(name == choice.actor or name in choice.tried or name in choice.left for name in names):
                choice.left.append(names[0])
        while path and not path[-1].left:
            path.pop()
        if path:
            last = path[-1]
            last.tried[last.actor], last.actor, last.touched_more = last.touched_more, last.left.pop(), False
        self.exhausted, self.orders = not path, [(choice.actor, choice.count, dict(choice.tried)) for choice in path]
