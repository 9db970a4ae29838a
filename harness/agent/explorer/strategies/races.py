"""Find the races among the steps of one schedule, and say who must run where to turn each of them round."""

from __future__ import annotations

from ..core.operations import EVERY_OBJECT, conflict

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Collection, Iterator

    from ..core.operations import Touch


class Event:
    """One step, and the choice that led to it."""

    def __init__(
        self,
        actor: str,
        touches: list[Touch],
        follows: list[int],
        wanted: int,
        held: Collection[int],
        options: list[str],
        asleep: list[str],
        tries_all: bool,
        count: int,
    ) -> None:
        self.actor, self.touches = actor, touches
        self.follows = follows  # the steps without which it could not have run
        self.wanted, self.held = wanted, held  # the lock that it waits for, if any, and those that were taken
        self.options, self.asleep, self.count = options, asleep, count  # who could have run, of how many candidates
        self.tries_all = tries_all  # all of the options must be tried
        self.touched_more = False  # than was foreseen
        self.past = 0  # a bit for itself, and for each step that happens before it


class _Users:
    """For each object, the steps so far that have touched it, as a number with a bit for each."""

    def __init__(self) -> None:
        self._all: dict[int, int] = {}
        self._writers: dict[int, int] = {}

    def add(self, at: int, touches: list[Touch]) -> None:
        for thing, _, writes in touches:
            self._all[thing] = self._all.get(thing, 0) | 1 << at
            if writes:
                self._writers[thing] = self._writers.get(thing, 0) | 1 << at

    def that_may_conflict(self, at: int, touches: list[Touch]) -> int:
        found = 0
        for thing, _, writes in touches:
            if thing == EVERY_OBJECT:
                return (1 << at) - 1
            known = self._all if writes else self._writers
            found |= known.get(thing, 0) | known.get(EVERY_OBJECT, 0)
        return found


def reversals(events: list[Event], first_new: int) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Each is a step, and threads of which one must be tried in its place."""
    latest: dict[str, int] = {}
    users = _Users()
    for at, event in enumerate(events):
        past, suspects = 1 << at, users.that_may_conflict(at, event.touches)
        for earlier in [*event.follows, *([latest[event.actor]] if event.actor in latest else [])]:
            past |= events[earlier].past
        under_the_lock = 0
        while suspects & ~past:
            earlier = (suspects & ~past).bit_length() - 1
            suspects ^= 1 << earlier
            other = events[earlier]
            if not conflict(other.touches, event.touches):
                continue
            if event.wanted in other.held:  # It could not have run instead.
                under_the_lock |= other.past
                continue
            if at >= first_new:
                yield from _turning_round(events, earlier, at, past)
            past |= other.past
        event.past, latest[event.actor] = past | under_the_lock, at
        users.add(at, event.touches)
        if event.tries_all:
            yield from _all_options(at, event)


def _all_options(at: int, event: Event) -> list[tuple[int, tuple[str, ...]]]:
    return [(at, (name,)) for name in event.options if name not in event.asleep]


def _turning_round(events: list[Event], first: int, second: int, past: int) -> list[tuple[int, tuple[str, ...]]]:
    """The steps between the two that do not depend on the first, and then the second, can all come before it."""
    moved, starters, event = 0, [], events[first]
    for at in range(first + 1, second):
        if not events[at].past >> first & 1:
            if not events[at].past & moved:
                starters.append(events[at].actor)
            moved |= 1 << at
    moved_events = (events[at] for at in range(first + 1, second) if moved >> at & 1)
    if not past & moved and not any(conflict(one.touches, events[second].touches) for one in moved_events):
        starters.insert(0, events[second].actor)
    if not set(starters).isdisjoint(event.asleep):
        return []
    able = tuple(name for name in starters if name in event.options)
    return [(first, able)] if able else _all_options(first, event)
