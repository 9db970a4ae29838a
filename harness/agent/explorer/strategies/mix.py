"""Which strategy makes which schedule of a search."""

from __future__ import annotations

from _random import Random as Generator

from ..profile import Profile
from . import bounded, pause
from .follow import Follow
from .pct import Pct
from .pos import Pos
from .random_walk import RandomWalk
from .surw import Surw

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Tuple

    from . import Strategy

    Plan = Tuple[str, int, Any, int, bool]  # the strategy, its seed, its orders, the stretch of loops, and "profile it"

FOLLOW, BOUNDED = "follow", "bounded"
STRATEGIES: dict[str, Any] = {
    "random": RandomWalk,
    "pct": Pct,
    "pos": Pos,
    "surw": Surw,
    "pause": pause.Pause,
    BOUNDED: bounded.Bounded,
}
# By `python -m ci.benchmarks strategies`.
_ROTATION = (BOUNDED, "pause", "pos", "surw", "pause", "pct", "random", "pause", "surw", "pos")
_STRETCHES = (1, 1, 1, 1, 1, 8, 8, 64)  # how much longer than usual a loop may run before others go first


def begin(plan: Plan, profile: Profile) -> Strategy:
    name, seed, orders, _, _ = plan
    strategy: Strategy = STRATEGIES.get(name, Follow)(Generator(seed).random, profile, orders)
    return strategy


class Mix:
    def __init__(self, seed: int, lane: int, only: str) -> None:
        """Searches that differ in `lane` make different schedules. Only the first lane is exhaustive."""
        self.profile, self.exhaustive = Profile(), bounded.Planner()
        self._random = Generator(seed * 4096 + lane).random
        self._pauses = pause.Planner(self._random, self.profile)
        self._rotation = [name for name in ([only] if only else _ROTATION) if name != BOUNDED or not lane] or ["pos"]

    def plan(self, number: int) -> Plan:
        """The first schedule is the plain one: no thread is preempted."""
        name = self._rotation[number % len(self._rotation)]
        if name == BOUNDED and self.exhaustive.given_up:
            name = "pct"
        profiled = number < 10 or number % 23 == 0
        if name == BOUNDED or not number:
            return BOUNDED, 0, self.exhaustive.orders, 1, profiled
        stretch = _STRETCHES[int(self._random() * len(_STRETCHES))]
        return name, int(self._random() * 2**32), self._pauses.orders() if name == "pause" else None, stretch, profiled
