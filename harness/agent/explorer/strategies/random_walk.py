"""A random walk: at each step, perhaps another thread.

The plain walk picks anew at every step, so no thread ever gets far ahead. Here each schedule draws its own chance of
picking anew.
"""

from __future__ import annotations

from ..core.actors import Actor
from .profile import Profile
from .sampling import Sampler


class RandomWalk(Sampler):
    def begin(self, profile: Profile) -> None:
        self.focus = profile.shared if self._random() < 0.5 else None
        self._chance = 0.03 ** self._random() * min(1, 300 / (profile.shared_steps if self.focus else profile.steps))

    def choose(self, candidates: list[Actor], current: Actor | None) -> Actor:
        if current is not None and self._random() > self._chance:
            return current
        return candidates[int(self._random() * len(candidates))]
