"""Depart from an event loop's plain timing at one place. The places take turns, and at each so do its values.

This is to chosen values what `pause.py` is to threads. Some schedules also depart at random, for the races that need
the loop to be late twice.
"""

from __future__ import annotations

from ..core.actors import Actor
from ..core.operations import CHOICE, NEAR_A_TIMER, SEES_INPUT, WAKES
from .pause import PauseAt
from .profile import Profile, Visits
from .random_walk import RandomWalk

_WEIGHTS = {WAKES: 4.0, NEAR_A_TIMER: 2.0, SEES_INPUT: 1.5}
_ELSEWHERE = 0.3
_TRIES_ALONE = 4  # at one place, before any schedule departs elsewhere too


class Late(RandomWalk):
    def begin(self, profile: Profile) -> None:
        super().begin(profile)
        orders: PauseAt = self._orders
        self._actor, self._site, _, self._visit, self._tries = orders
        if self._random() >= 0.5 or self._tries <= _TRIES_ALONE:
            self._departs = 0.0

    def pick(self, actor: Actor, options: list[int]) -> int:
        if actor.site.id == self._site and actor.name == self._actor:
            self._visit -= 1
            if not self._visit:
                return options[1 + int(self._tries - 1) % (len(options) - 1)]
        return super().pick(actor, options)


def share(visits: Visits) -> float:
    return _WEIGHTS.get(visits.verb, _ELSEWHERE) if visits.key == CHOICE else 0.0
