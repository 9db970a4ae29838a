"""What earlier schedules showed of the program: which thread passes which site how often, and where they conflict."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from ...cpython import origins
from ...wire.record import Record
from ..core.actors import Actor
from ..core.operations import CHOICE, SYNC, WRITES

_STANDARD = 1


def weight(file: str) -> int:
    """The nearer to the user, the likelier the bug."""
    if origins.is_standard(file):
        return _STANDARD
    return 3 if origins.is_library(file) else 6


class Visits(Record):
    """Of one actor to one site."""

    actor: str
    site: int
    times: int
    key: str
    verb: str
    weight: int
    function: str

    @property
    def is_standard(self) -> bool:
        return self.weight == _STANDARD


def sample(actors: Iterable[Actor]) -> list[Visits]:
    return [
        Visits(actor.name, site.id, times, site.key, site.verb, weight(site.file), site.function)
        for actor in actors
        for site, times in Counter(actor.trail).items()
    ]


class Profile:
    def __init__(self) -> None:
        self.actors: dict[str, dict[int, Visits]] = {}  # by name and site
        self.shared: frozenset[str] = frozenset([SYNC])  # the keys that one thread writes and another one uses
        self.visits: dict[str, dict[str, int]] = {}  # by shared key and thread
        self.weights: dict[str, int] = {}  # by shared key
        self.visitors: Counter[int] = Counter()  # how many actors, by site
        self.forkers: set[str] = set()  # the threads that have forked beside others
        self.steps = self.shared_steps = 1
        self.choices = 0  # of values

    def all(self) -> list[Visits]:
        return [visits for passed in self.actors.values() for visits in passed.values()]

    def lacks(self, visits: Visits) -> bool:
        return visits.site not in self.actors.get(visits.actor, ())

    def learn(self, fresh: Iterable[Visits]) -> bool:
        """Return whether it held anything new."""
        news = list(filter(self.lacks, fresh))
        for visits in news:
            self.actors.setdefault(visits.actor, {})[visits.site] = visits
            self.visitors[visits.site] += 1
        if news:
            self._sum_up()
        return bool(news)

    def _sum_up(self) -> None:
        visits: dict[str, dict[str, int]] = {}
        weights = {SYNC: 6}
        for name, _, times, key, verb, nearness, _ in self.all():
            users = visits.setdefault(key, {})
            users[name] = users.get(name, 0) + times
            if verb == "forks":
                self.forkers.add(name)
            if verb == WRITES and key:
                weights[key] = max(weights.get(key, 0), nearness)
        self.choices = sum(visits.pop(CHOICE, {}).values())
        self.visits = {key: users for key, users in visits.items() if key in weights and len(users) > 1}
        self.weights = {key: weights[key] for key in self.visits}
        self.shared = frozenset([SYNC, *self.visits])
        self.steps = sum(sum(users.values()) for users in visits.values()) or 1
        self.shared_steps = sum(sum(users.values()) for users in self.visits.values()) or 1
