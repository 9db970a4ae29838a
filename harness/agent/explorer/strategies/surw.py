"""Selectively uniform sampling: Zhao, Wolff, Mathur and Roychoudhury, "Selectively Uniform Concurrency Testing",
ASPLOS 2025.

The steps at one shared key are interleaved uniformly: the thread to take the next one is drawn by how many it has left,
and others wait when they come to theirs. Everything else runs by random priority. Threads have the same names in
every schedule, so one that has not started yet is drawn itself, where the paper adds its weight to its parent's.
"""

from __future__ import annotations

from ..core.actors import Actor
from .profile import Profile
from .sampling import Sampler


class Surw(Sampler):
    def begin(self, profile: Profile) -> None:
        self.focus = profile.shared
        self._key = self.weighted(profile.weights) if profile.weights else ""
        self._left = dict(profile.visits.get(self._key, {}))
        self._intended = self._draw()

    def _draw(self) -> str:
        return self.weighted(self._left) if self._left else ""

    def choose(self, candidates: list[Actor], current: Actor | None) -> Actor:
        key, intended = self._key, self._intended
        free = [actor for actor in candidates if actor.site.key != key or actor.name == intended]
        if free:
            chosen = self.highest(free)
        else:  # the intended thread cannot come before one of these has gone on
            chosen = self.weighted({actor: self._left.get(actor.name, 0.5) for actor in candidates})
        if chosen.site.key == key:
            left = self._left.pop(chosen.name, 1) - 1
            if left:
                self._left[chosen.name] = left
            self._priorities.pop(chosen, None)
            self._intended = self._draw()
        return chosen
