"""Pause one thread at one site until no other thread can run.

This is PCT of depth 2 with the change point drawn from sites, not from steps: a line that runs once is as likely as
one that runs a thousand times. The planner takes each thread's sites in turn, likely conflicts first.
"""

from __future__ import annotations

from ..points.sites import WRITES
from .priorities import ByPriority

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable, Tuple

    from ..core.actors import Actor
    from . import Random
    from .profile import Profile

    Orders = Tuple[str, int, str, int]  # the thread, the site's id and key, and at which visit

_ELSEWHERE = 0.1  # the weight of a site at which no conflict is known


class Pause(ByPriority):
    def __init__(self, random: Random, profile: Profile, orders: Orders) -> None:
        super().__init__(random)
        self._thread, self._site, key, self._visit = orders
        self.focus = profile.shared | {key}
        self._leads = random() < 0.7  # the others' work is then still ahead of them

    def choose(self, candidates: list[Actor], current: Actor | None) -> Actor:
        for actor in candidates if self._visit else ():
            if actor.name == self._thread:
                if actor is current and actor.site.id == self._site:
                    self._visit -= 1
                if not self._visit:
                    self.demote(actor)
                elif self._leads and self._priorities.get(actor, 0) >= 0:
                    return actor
        return self.highest(candidates)


class Planner:
    def __init__(self, random: Random, profile: Profile, wanted: Callable[[str, int], bool]) -> None:
        """`wanted` picks its sites, by thread and id."""
        self._random, self._profile, self._wanted = random, profile, wanted
        self._tries: dict[tuple[str, int], int] = {}
        self._queue: list[tuple[str, int]] = []
        self._steps = 0

    def orders(self) -> Orders:
        if not self._queue or self._steps != self._profile.steps:
            self._refill()
        if not self._queue:
            return "", 0, "", 0
        thread, site = place = self._queue.pop()
        visits, key, _, _ = self._profile.threads[thread][site]
        tries = self._tries[place] = self._tries.get(place, 0) + 1
        return thread, site, key, 1 if tries == 1 else 1 + int(visits * self._random() ** 2)

    def _refill(self) -> None:
        """Each site comes round in proportion to its weight."""
        profile, due = self._profile, {}
        for thread, passed in profile.threads.items():
            for site, (_, key, verb, weight) in passed.items():
                if self._wanted(thread, site):
                    share = weight * (1 + (verb == WRITES)) if key in profile.shared else weight * _ELSEWHERE
                    due[thread, site] = (self._tries.get((thread, site), 0) + self._random()) / share
        self._queue = sorted(due, key=due.__getitem__)[: 1 + len(due) // 8][::-1]
        self._steps = profile.steps
