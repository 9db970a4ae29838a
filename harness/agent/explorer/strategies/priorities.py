"""What the strategies that run the thread of highest priority have in common."""

from __future__ import annotations

from . import Strategy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.actors import Actor
    from . import Random


class ByPriority(Strategy):
    """A thread gets a random priority between 0 and 1 when it is first seen."""

    def __init__(self, random: Random) -> None:
        self._random = random
        self._priorities: dict[Actor, float] = {}
        self._lowest = 0.0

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
