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
        is_open: bool,
        count: int,
    ) -> None:
        self.actor, self.touches = actor, touches
        self.follows = follows  # the steps without which it could not have run
        self.wanted, self.held = wanted, held  # the lock that it waits for, if any, and those that were taken
        self.options, self.asleep, self.count = options, asleep, count  # who could have run, of how many candidates
        self.is_open = is_open  # all of the options must be tried
        self.is_surprising = False
        self.past = 0  # a bit for itself, and for each step that happens before it


def reversals(events: list[Event], first_new: int) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Each is a step, and threads of which one must be tried in its place."""
    latest: dict[str, int] = {}
    users: dict[int, int] = {}  # by object: a bit for each step that touches it
    writers: dict[int, int] = {}
    for at, event in enumerate(events):
        past, suspects = 1 << at, 0
        for earlier in [*event.follows, *([latest[event.actor]] if event.actor in latest else [])]:
            past |= events[earlier].past
        for thing, _, writes in event.touches:
            known = users if writes else writers
            suspects |= known.get(thing, 0) | known.get(EVERY_OBJECT, 0) if thing else (1 << at) - 1
        later_on = 0
        while suspects & ~past:
            earlier = (suspects & ~past).bit_length() - 1
            suspects ^= 1 << earlier
            other = events[earlier]
            if not conflict(other.touches, event.touches):
                continue
            if event.wanted in other.held:  # it could not have run instead
                later_on |= other.past
                continue
            if at >= first_new:
                yield from _wishes(events, earlier, at, past)
            past |= other.past
        event.past, latest[event.actor] = past | later_on, at
        for thing, _, writes in event.touches:
            users[thing] = users.get(thing, 0) | 1 << at
            writers[thing] = writers.get(thing, 0) | writes << at
        if event.is_open:
            yield from ((at, (name,)) for name in event.options if name not in event.asleep)


def _wishes(events: list[Event], first: int, second: int, past: int) -> Iterator[tuple[int, tuple[str, ...]]]:
    """The steps between the two that do not depend on the first, and then the second, can all come before it."""
    moved, starters, event = 0, [], events[first]
    for at in range(first + 1, second):
        if not events[at].past >> first & 1:
            starters += [events[at].actor] * (not events[at].past & moved)
            moved |= 1 << at
    is_free = not past & moved and not any(
        moved >> at & 1 and conflict(events[at].touches, events[second].touches) for at in range(first + 1, second)
    )
    starters = [events[second].actor] * is_free + starters
    if not any(name in event.asleep for name in starters):
        able = tuple(name for name in starters if name in event.options)
        yield from [(first, able)] if able else ((first, (name,)) for name in event.options if name not in event.asleep)
