"""PCT: Burckhardt, Kothari, Musuvathi and Nagarakatte, "A Randomized Scheduler with Probabilistic Guarantees of
Finding Bugs", ASPLOS 2010.

The thread of highest priority runs; at d - 1 random steps, the running one drops below all others. Two departures:
each schedule draws its own depth d, and most count only the steps at shared keys, which makes the paper's k smaller.
"""

from __future__ import annotations

from ..core.actors import Actor
from .profile import Profile
from .sampling import Sampler


class Pct(Sampler):
    def begin(self, profile: Profile) -> None:
        self.focus = profile.shared if self._random() < 0.75 else None
        steps = profile.shared_steps if self.focus else profile.steps
        self._changes = {int(self._random() * steps) for _ in range(1 + int(self._random() ** 2 * 5))}
        self._steps = 0

    def choose(self, candidates: list[Actor], current: Actor | None) -> Actor:
        if current is not None:
            if self._steps in self._changes:
                self.demote(current)
            self._steps += 1
        return self.highest(candidates)
