"""Find the steps that the explorer takes in one piece, although another thread could come between their parts.

Native code that drops the GIL is such a step, and so is most native code on a free-threaded build. That matters if
another thread uses the same object, and no lock keeps the two apart (the lock sets of Savage et al., "Eraser", 1997).
"""

from __future__ import annotations

from ...cpython import versions
from ..core import gaps
from ..core.operations import EVERY_OBJECT, LETS_GO, RETURNS, conflict
from . import finalizers
from .footprints import Footprints

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import FrozenSet, Iterable, Tuple

    from ..core.actors import ThreadActor
    from ..core.operations import Site, Touch

    Use = Tuple[ThreadActor, Touch, FrozenSet[int]]  # with the locks that the thread holds

_MOST_STEPS = 5000
_NO_LOCKS: FrozenSet[int] = frozenset()


def _meet(divisible: Use, others: Iterable[Use]) -> bool:
    actor, touch, held = divisible
    return any(one is not actor and not held & locks and conflict([touch], [other]) for one, other, locks in others)


class Overlaps:
    """Of one schedule."""

    def __init__(self, footprints: Footprints) -> None:
        self._footprints, self._finder = footprints, footprints.finder
        self._steps_left, self._has_garbage = _MOST_STEPS, False
        self._held: dict[ThreadActor, frozenset[int]] = {}
        self._uses: dict[int, set[Use]] = {}  # by object
        self._divisible: set[Use] = set()
        self._onlookers: dict[int, set[ThreadActor]] = {}  # by the id of a Thread that they have looked at

    @property
    def has_seen_all(self) -> bool:
        return self._steps_left >= 0

    def look(self, me: ThreadActor, site: Site, subject: int, *, is_found: bool) -> None:
        """`is_found` says that the finder has just looked at this step."""
        self._steps_left -= 1
        if not self.has_seen_all or site.verb in (LETS_GO, RETURNS):
            return
        if site.action is not None:
            if not is_found:
                self._footprints.of_site(site)
            self.note(me)
        elif site.verb == "acquires" and me.wanted is not None:  # any other attempt may fail
            self._held[me] = self._held.get(me, _NO_LOCKS) | {subject}
        elif site.verb == "releases":
            holders = [me] if subject in self._held.get(me, _NO_LOCKS) else list(self._held)  # it may be another's
            self._held.update({actor: self._held[actor] - {subject} for actor in holders})

    def note(self, actor: ThreadActor) -> None:
        """What the finder has found last is a step of this thread."""
        held = self._held.get(actor, _NO_LOCKS)
        whole, divisible = self._finder.by_atomicity()
        self._divisible.update([(actor, touch, held) for touch in divisible])
        for thread in self._finder.threads_seen:
            self._onlookers.setdefault(thread, set()).add(actor)
        for touch in (*whole, *divisible):
            if touch[0] != EVERY_OBJECT:
                self._uses.setdefault(touch[0], set()).add((actor, touch, held))

    def may_be_met_half_started(self, actor: ThreadActor, parent: ThreadActor) -> bool:
        """If a third thread has looked at it before its start, that look could also come in the middle of the start."""
        thread = actor.thread and actor.thread()
        onlookers = [*self._onlookers.get(id(thread), ()), *self._onlookers.get(EVERY_OBJECT, ())]
        return thread is not None and any(one is not parent for one in onlookers)

    def look_for_garbage(self) -> None:
        self._has_garbage = self._has_garbage or finalizers.awaits_the_collector(self._finder.followed)

    def _rivals(self, thing: int) -> Iterable[Use]:
        return self._uses[thing] if thing != EVERY_OBJECT else [use for uses in self._uses.values() for use in uses]

    def gaps(self) -> list[str]:
        found = []
        if any(_meet(use, self._rivals(use[1][0])) for use in self._divisible):
            found.append(gaps.NATIVE_CALL)
        if self._finder.looks_inside or not self._finder.insides.isdisjoint(self._uses):
            found.append(gaps.INSIDES)
        sees_deaths = self._finder.followed or self._footprints.has_finalizers
        if self._has_garbage or (versions.IS_FREE_THREADED and sees_deaths):
            found.append(gaps.DEATH)
        return found
