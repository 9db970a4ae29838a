"""What the strategies that draw their schedules at random have in common."""

from __future__ import annotations

from ..core.actors import Actor
from ..core.interfaces import Strategy
from .profile import Profile

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Mapping, TypeVar

    Random = Callable[[], float]
    T = TypeVar("T")


class Sampler(Strategy):
    """All its randomness comes from `random`. An actor gets a priority between 0 and 1 when it is first ranked."""

    def __init__(self, random: Random, profile: Profile, orders: Any) -> None:
        self._random, self._orders = random, orders  # these come from its planner, if it has one
        self._priorities: dict[Actor, float] = {}
        self._lowest = 0.0
        # The chance of another value than the plain one. Most schedules have about one such, and some many.
        self._departs = min(0.5, (0.7 + 6 * random() ** 3) / profile.choices) if profile.choices else 0.5
        self.begin(profile)

    def begin(self, profile: Profile) -> None:
        self.focus = profile.shared

    def pick(self, actor: Actor, options: list[int]) -> int:
        if self._random() >= self._departs:
            return options[0]
        return options[1 + int(self._random() ** 2 * (len(options) - 1))]

    def weighted(self, weights: Mapping[T, float]) -> T:
        point = self._random() * sum(weights.values())
        for item, weight in weights.items():  # noqa: B007
            point -= weight
            if point < 0:
                break
        return item

    def highest(self, candidates: list[Actor]) -> Actor:
        priorities, best, top = self._priorities, candidates[0], float("-inf")
        for actor in candidates:
            priority = priorities.get(actor)
            if priority is None:
                priority = priorities[actor] = self._random()
            if priority > top:
                best, top = actor, priority
        return best

    def demote(self, actor: Actor) -> None:
        self._lowest = self._priorities[actor] = self._lowest - 1

    def renew(self, actor: Actor) -> None:
        """Or a thread of high priority would cut every wait short, and one of low priority none."""
        if self._priorities.get(actor, 0) >= 0:
            self._priorities.pop(actor, None)
