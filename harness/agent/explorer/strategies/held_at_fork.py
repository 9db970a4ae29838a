"""Make a fork happen while another thread holds a lock.

Threads that are known to fork run only when no other can. One of the others is paused just before it releases a lock,
and stays so while they do.
"""

from __future__ import annotations

from ..core.actors import Actor
from ..core.schedule import process_of
from . import pause
from .profile import Profile, Visits

_BEFORE_THE_PAUSED = -0.5  # a priority


class HeldAtFork(pause.Pause):
    def begin(self, profile: Profile) -> None:
        super().begin(profile)
        self._forkers = profile.forkers - {self._thread}

    def choose(self, candidates: list[Actor], current: Actor | None) -> Actor:
        for actor in candidates:
            if actor.name in self._forkers:
                self._priorities.setdefault(actor, _BEFORE_THE_PAUSED)
        return super().choose(candidates, current)


def may_be_lost_holding_a_lock(visits: Visits, profile: Profile) -> bool:
    return visits.verb == "releases" and bool(profile.forkers - {visits.actor}) and not process_of(visits.actor)
