"""Which functions touch objects that several threads use. Most schedules of a long program switch only in those."""

from __future__ import annotations

from collections import Counter

from .footprints import Footprints
from .touches import is_on_an_object

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.actors import ThreadActor
    from ..core.operations import Site, Touch

# A function's part. It has a conflict without a common lock, or takes a lock; it has one under a lock; or several
# threads run it, and it calls unknown native code.
RACY, GUARDED, OPAQUE = range(3)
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

    def functions(self) -> list[tuple[str, int, int]]:
        """Each that shares anything, with its part and its steps."""
        parts = {**{name: OPAQUE for name, users in self._opaque.items() if len(users) > 1}, **self._parts}
        for (thing, part), uses in self._uses.items():
            rivals = [*uses, *(self._uses.get((thing, ""), ()) if part else ())]
            writers = {(one[0], one[2], one[3]) for one in rivals if one[1][2]}
            for actor, touch, held, function in uses if writers else ():
                others = {(one[0], one[2], one[3]) for one in rivals} if touch[2] else writers
                for other, their_locks, their_function in others:
                    for name in (function, their_function) if other is not actor else ():
                        # What a constructor writes, others mostly see only once it is done.
                        is_safe = (
                            held & their_locks or function.endswith(":__init__") or their_function.endswith(":__init__")
                        )
                        parts[name] = min(parts.get(name, OPAQUE), GUARDED if is_safe else RACY)
        steps: Counter[str] = Counter()
        for (_, site), visits in self._visits.items():
            steps[site.function] += visits
        return sorted((name, part, steps[name]) for name, part in parts.items() if name)


def is_looked_at(visits: int) -> bool:
    """Of the visits to one site in a long loop, ever fewer are."""
    return visits <= _FIRST_VISITS or not visits & (visits - 1)
