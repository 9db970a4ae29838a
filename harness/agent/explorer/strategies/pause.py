"""Pause one thread at one site until no other thread can run.

This is PCT of depth 2 with the change point drawn from sites, not from steps: a line that runs once is as likely as
one that runs a thousand times. The planner takes each thread's sites in turn, likely conflicts first.
"""

from __future__ import annotations

from ...wire.record import Record
from ..core.actors import MAIN, Actor
from ..core.operations import ATOMIC, CHOICE, MEMORY, WRITES
from ..core.schedule import PROCESS
from .profile import Profile, Visits
from .sampling import Sampler

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable

    from .sampling import Random


WHOEVER_COMES = "*"  # in place of a thread's name: the first one at the site
_ELSEWHERE = 0.1  # the weight of a site at which no conflict is known


class PauseAt(Record):
    actor: str = ""
    site: int = 0
    key: str = ""
    visit: int = 0
    tries: int = 0  # at that site, this one included


class Pause(Sampler):
    def begin(self, profile: Profile) -> None:
        self._thread, self._site, key, self._visit, _ = self._orders
        self.focus = profile.shared | {key}
        self._leads = self._random() < 0.7  # the others' work is then still ahead of them
        self._is_native = key in (MEMORY, ATOMIC)

    def choose(self, candidates: list[Actor], current: Actor | None) -> Actor:
        if self._thread == WHOEVER_COMES and current is not None and current.site.id == self._site:
            self._thread = current.name
        if self._is_native and current is not None and self._helps(current):
            return current
        for actor in candidates if self._visit else ():
            if actor.name == self._thread:
                if actor is current and actor.site.id == self._site:
                    self._visit -= 1
                if not self._visit:
                    self.demote(actor)
                elif self._leads and self._priorities.get(actor, 0) >= 0:
                    return actor
        # Native steps and processes are costly, so there would be no time to shrink needless switches away.
        if current is not None and current.name.startswith(PROCESS) and current.name != self._thread:
            return current
        if self._is_native:
            helper = next(filter(self._helps, candidates), None)
            return current if current and current.name != self._thread else helper or self.highest(candidates)
        return self.highest(candidates)

    def _helps(self, actor: Actor) -> bool:
        """Whether the thread that is yet to pause has started it, as one does with a team of OpenMP's."""
        return bool(self._visit) and self._leads and actor.name.startswith(f"{self._thread}.") and self._thread != MAIN


def share(visits: Visits, profile: Profile) -> float:
    if visits.key == CHOICE:
        return 0.0
    if visits.key not in profile.shared:
        return visits.weight * _ELSEWHERE
    return 2 * visits.weight if visits.verb == WRITES else visits.weight


class Planner:
    def __init__(self, random: Random, profile: Profile, weigh: Callable[[Visits], float]) -> None:
        self._random, self._profile, self._weigh = random, profile, weigh
        self._tries: dict[Visits, int] = {}
        self._queue: list[Visits] = []
        self._steps = 0

    def orders(self) -> PauseAt:
        if not self._queue or self._steps != self._profile.steps + self._profile.choices:
            self._refill()
        if not self._queue:
            return PauseAt()
        visits = self._queue.pop()
        tries = self._tries[visits] = self._tries.get(visits, 0) + 1
        visit = 1 if tries == 1 else 1 + int(visits.times * self._random() ** 2)
        return PauseAt(visits.actor, visits.site, visits.key, visit, tries)

    def _refill(self) -> None:
        """Each site comes round in proportion to its weight."""
        profile, due = self._profile, {}
        for visits in profile.all():
            weight = self._weigh(visits)
            if weight:
                due[visits] = (self._tries.get(visits, 0) + self._random()) / weight
        self._queue = sorted(due, key=due.__getitem__)[: 1 + len(due) // 8][::-1]
        self._steps = profile.steps + profile.choices
