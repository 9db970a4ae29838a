"""What earlier schedules showed of the program: which thread passes which site how often, and where they conflict."""

from __future__ import annotations

import os
from collections import Counter

from ..points.sites import SYNC, WRITES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Dict, Iterable, Tuple

    from ..core.actors import Actor

    Sample = Dict[str, Dict[int, Tuple[int, str, str, int]]]  # by thread and site: visits, key, verb, weight

STANDARD_LIBRARY = os.path.dirname(os.__file__)


def _weight(file: str) -> int:
    """The nearer to the user, the likelier the bug."""
    return 3 if "-packages" in file else 1 if file.startswith((STANDARD_LIBRARY, "<frozen")) else 6


def sample(actors: Iterable[Actor]) -> Sample:
    return {
        actor.name: {
            site.id: (visits, site.key, site.verb, _weight(site.file)) for site, visits in Counter(actor.trail).items()
        }
        for actor in actors
    }


class Profile:
    def __init__(self) -> None:
        self.threads: Sample = {}
        self.shared: frozenset[str] = frozenset([SYNC])  # the keys that one thread writes and another one uses
        self.visits: dict[str, dict[str, int]] = {}  # by shared key and thread
        self.weights: dict[str, int] = {}  # by shared key
        self.forkers: set[str] = set()  # the threads that have forked beside others
        self.steps = self.shared_steps = 1

    def learn(self, fresh: Sample) -> bool:
        """Return whether it held anything new."""
        news = [(name, site) for name in fresh for site in fresh[name] if site not in self.threads.get(name, ())]
        for name, site in news:
            self.threads.setdefault(name, {})[site] = fresh[name][site]
        if news:
            self._sum_up()
        return bool(news)

    def _sum_up(self) -> None:
        visits: dict[str, dict[str, int]] = {}
        weights = {SYNC: 6}
        for name, passed in self.threads.items():
            for count, key, verb, weight in passed.values():
                users = visits.setdefault(key, {})
                users[name] = users.get(name, 0) + count
                if verb == "forks":
                    self.forkers.add(name)
                if verb == WRITES and key:
                    weights[key] = max(weights.get(key, 0), weight)
        self.visits = {key: users for key, users in visits.items() if key in weights and len(users) > 1}
        self.weights = {key: weights[key] for key in self.visits}
        self.shared = frozenset([SYNC, *self.visits])
        self.steps = sum(sum(users.values()) for users in visits.values())
        self.shared_steps = sum(sum(users.values()) for users in self.visits.values()) or 1
