"""Which functions touch objects that several threads use. Most schedules of a long program switch only in those."""

from __future__ import annotations

from collections import Counter

from ...cpython import origins
from ..core.operations import WHILE_LAP, WHOLE
from .footprints import Footprints
from .touches import CLASSES, is_on_an_object

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Container, FrozenSet, Iterator, List, Tuple

    from ..core.actors import ThreadActor
    from ..core.operations import Site, Touch

    Use = Tuple[ThreadActor, Touch, FrozenSet[int], Site]  # with the locks that the thread holds
    Share = Tuple[str, int, int, List[int]]  # a function, its part, its steps, and the ids of its racy sites

# The part that a function plays.
RACY = 0  # It has a conflict without a common lock, takes a lock, or is the user's and has a long `while` loop.
GUARDED = 1  # It has a conflict under a lock.
OPAQUE = 2  # Several threads run it, and it calls unknown native code.
_FIRST_VISITS = 4
_LONG_LOOP = 200  # laps
_MOST_LOOKS = 40  # at one site, by all threads


class Survey:
    """Of one schedule."""

    def __init__(self, footprints: Footprints) -> None:
        self._footprints = footprints
        self._visits: dict[tuple[ThreadActor, Site], int] = {}
        self._looks: dict[Site, int] = {}
        self._held: dict[ThreadActor, frozenset[int]] = {}
        self._uses: dict[tuple[int, str], set[Use]] = {}
        self._parts: dict[str, int] = {}
        self._opaque: dict[str, set[ThreadActor]] = {}

    def look(self, me: ThreadActor, site: Site, subject: int) -> bool:
        """Return whether the finder has looked at this step."""
        held = self._held.get(me, frozenset())
        if site.action is None:
            self._parts[site.function] = RACY
            self._held[me] = held | {subject} if site.verb == "acquires" else held - {subject}
            return False
        visits = self._visits[me, site] = self._visits.get((me, site), 0) + 1
        if visits == _LONG_LOOP and site.lap == WHILE_LAP and not origins.is_installed(site.file):
            self._parts[site.function] = RACY
        if not is_looked_at(visits):
            return False
        looks = self._looks[site] = self._looks.get(site, 0) + 1
        if looks > _MOST_LOOKS:
            return False
        for touch in self._footprints.of_site(site, with_guarded=True):
            if not touch[0]:
                self._opaque.setdefault(site.function, set()).add(me)
            elif is_on_an_object(touch):
                self._uses.setdefault(touch[:2], set()).add((me, touch, held, site))
        return True

    def _conflicts(self) -> Iterator[tuple[Site, int, bool]]:
        """Each site at which a thread meets another, one of them writing; the object; and whether that looks safe."""
        for (thing, part), uses in self._uses.items():
            rivals = [*uses, *(self._uses.get((thing, WHOLE), ()) if part else ())]
            writers = [rival for rival in rivals if rival[1][2]]
            if not writers or all(rival[0] is rivals[0][0] for rival in rivals):
                continue
            users, writing = _by_role(rivals), _by_role(writers)
            for actor, touch, held, site in rivals:
                for (their_locks, they_construct), actors in (users if touch[2] else writing).items():
                    if actors != {actor}:
                        yield site, thing, bool(held & their_locks) or they_construct or _constructs(site)

    def has_conflicts_on(self, addresses: Container[int]) -> bool:
        """The attributes of all classes go by one number, so any of those counts."""
        things = self._footprints.identities.numbers_at(addresses) | {CLASSES}
        return any(thing in things for _, thing, _ in self._conflicts())

    def functions(self) -> list[Share]:
        """Each that shares anything."""
        parts = {**{name: OPAQUE for name, users in self._opaque.items() if len(users) > 1}, **self._parts}
        racy: dict[str, set[int]] = {}
        for site, _, is_safe in self._conflicts():
            parts[site.function] = min(parts.get(site.function, OPAQUE), GUARDED if is_safe else RACY)
            if not is_safe:
                racy.setdefault(site.function, set()).add(site.id)
        steps: Counter[str] = Counter()
        for (_, site), visits in self._visits.items():
            steps[site.function] += visits
        return sorted((name, part, steps[name], sorted(racy.get(name, ()))) for name, part in parts.items() if name)


def _constructs(site: Site) -> bool:
    """What a constructor writes, others mostly see only once it is done."""
    return site.function.endswith(":__init__")


def _by_role(uses: list[Use]) -> dict[tuple[frozenset[int], bool], set[ThreadActor]]:
    """The threads, by the locks that they held and by whether they were in a constructor."""
    roles: dict[tuple[frozenset[int], bool], set[ThreadActor]] = {}
    for actor, _, held, site in uses:
        roles.setdefault((held, _constructs(site)), set()).add(actor)
    return roles


def is_looked_at(visits: int) -> bool:
    """Of the visits to one site in a long loop, ever fewer are."""
    return visits <= _FIRST_VISITS or not visits & (visits - 1)
