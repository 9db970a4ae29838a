"""Partial-order sampling: Yuan, Yang and Gu, "Partial Order Aware Concurrency Sampling", CAV 2018.

Each pending step has a random priority, and the highest runs. The steps that race with it then draw again, so the
order of independent steps matters little. Two steps race if they have the same key and, at a lock, the same lock.
"""

from __future__ import annotations

from ..core.actors import Actor
from .sampling import Sampler


class Pos(Sampler):
    def choose(self, candidates: list[Actor], current: Actor | None) -> Actor:
        chosen = self.highest(candidates)
        operation = chosen.operation
        for actor in candidates:
            if actor.races_with(operation):
                del self._priorities[actor]
        return chosen

    def demote(self, actor: Actor) -> None:
        """Its next step draws a new priority anyway."""
