"""Make a fork happen while another thread holds a lock.

Threads that are known to fork run only when no other can. One of the others is paused just before it releases a lock,
and stays so while they do.
"""

from __future__ import annotations

from ..driver import log
from . import pause

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.actors import Actor
    from . import Random
    from .profile import Profile

_BEFORE_THE_PAUSED = -0.5  # a priority


class HeldAtFork(pause.Pause):
    def __init__(self, random: Random, profile: Profile, orders: pause.Orders) -> None:
        super().__init__(random, profile, orders)
        self._forkers = profile.forkers - {orders[0]}

    def choose(self, candidates: list[Actor], current: Actor | None) -> Actor:
        for actor in candidates:
            if actor.name in self._forkers:
                self._priorities.setdefault(actor, _BEFORE_THE_PAUSED)
        return super().choose(candidates, current)


def planner(random: Random, profile: Profile) -> pause.Planner:
    def may_be_lost_holding_a_lock(thread: str, site: int) -> bool:
        _, _, verb, _ = profile.threads[thread][site]
        return verb == "releases" and bool(profile.forkers - {thread}) and not log.process_of(thread)

    return pause.Planner(random, profile, may_be_lost_holding_a_lock)
