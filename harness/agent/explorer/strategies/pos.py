"""Partial-order sampling: Yuan, Yang and Gu, "Partial Order Aware Concurrency Sampling", CAV 2018.

Each pending step has a random priority, and the highest runs. The steps that race with it then draw again, so the
order of independent steps matters little. Two steps race if they have the same key and, at a lock, the same lock.
"""

from __future__ import annotations

from .priorities import ByPriority

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.actors import Actor
    from . import Random
    from .profile import Profile


class Pos(ByPriority):
    def __init__(self, random: Random, profile: Profile, orders: None) -> None:
        super().__init__(random)
        self.focus = profile.shared

    def choose(self, candidates: list[Actor], current: Actor | None) -> Actor:
        chosen = self.highest(candidates)
        key, subject = chosen.site.key, chosen.subject
        for actor in candidates:
            if actor is chosen or (actor.site.key == key and actor.subject == subject):
                del self._priorities[actor]
        return chosen

    def demote(self, actor: Actor) -> None:
        """Its next step draws a new priority anyway."""
