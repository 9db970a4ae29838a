"""Which functions touch objects that several threads use. Most schedules of a long program switch only in those."""

from __future__ import annotations

from collections import Counter

from ..core.operations import WHOLE
from .footprints import Footprints
from .touches import is_on_an_object

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Iterator

    from ..core.actors import ThreadActor
    from ..core.operations import Site, Touch

# The part that a function plays.
RACY = 0  # It has a conflict without a common lock, or takes a lock.
GUARDED = 1  # It has a conflict under a lock.
OPAQUE = 2  # Several threads run it, and it calls unknown native code.
_FIRST_VISITS = 4


class Survey:
    """Of one schedule."""

    def __init__(self, footprints: Footprints) -> None:
        self._footprints = footprints
        self._visits: dict[tuple[ThreadActor, Site], int] = {}
        self._held: dict[ThreadActor, frozenset[int]] = {}
        self._uses: dict[tuple[int, str], set[tuple[ThreadActor, Touch, frozenset[int], str]]] = {}
        self._parts: dict[str, int] = {}
        self._opaque: dict[str, set[ThreadActor]] = {}

    def look(self, me: ThreadActor, site: Site, subject: int) -> None:
        held = self._held.get(me, frozenset())
        if site.action is None:
            self._parts[site.function] = RACY
            self._held[me] = held | {subject} if site.verb == "acquires" else held - {subject}
            return
        visits = self._visits[me, site] = self._visits.get((me, site), 0) + 1
        for touch in self._footprints.of_site(site, with_guarded=True) if is_looked_at(visits) else ():
            if not touch[0]:
                self._opaque.setdefault(site.function, set()).add(me)
            elif is_on_an_object(touch):
                self._uses.setdefault(touch[:2], set()).add((me, touch, held, site.function))

    def _conflicts(self) -> Iterator[tuple[str, str, bool]]:
        """Two functions in which two threads use one thing, and whether they held a common lock there."""
        for (thing, part), uses in self._uses.items():
            rivals = [*uses, *(self._uses.get((thing, WHOLE), ()) if part else ())]
            users = {(actor, held, function) for actor, _, held, function in rivals}
            writers = {(actor, held, function) for actor, touch, held, function in rivals if touch[2]}
            for actor, (_, _, writes), held, function in uses:
                for other, their_locks, their_function in users if writes else writers:
                    if other is not actor:
                        yield function, their_function, bool(held & their_locks)

    def functions(self) -> list[tuple[str, int, int]]:
        """Each that shares anything, with its part and its steps."""
        parts = {**{name: OPAQUE for name, users in self._opaque.items() if len(users) > 1}, **self._parts}
        for first, second, has_common_lock in self._conflicts():
            # What a constructor writes, others mostly see only once it is done.
            is_safe = has_common_lock or first.endswith(":__init__") or second.endswith(":__init__")
            for name in (first, second):
                parts[name] = min(parts.get(name, OPAQUE), GUARDED if is_safe else RACY)
        steps: Counter[str] = Counter()
        for (_, site), visits in self._visits.items():
            steps[site.function] += visits
        return sorted((name, part, steps[name]) for name, part in parts.items() if name)


def is_looked_at(visits: int) -> bool:
    """Of the visits to one site in a long loop, ever fewer are."""
    return visits <= _FIRST_VISITS or not visits & (visits - 1)
