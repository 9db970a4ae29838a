"""What the strategies that run the thread of highest priority have in common."""

from __future__ import annotations

from . import Strategy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..tasks import Task
    from . import Random


class ByPriority(Strategy):
    """A thread gets a random priority between 0 and 1 when it is first seen."""

    def __init__(self, random: Random) -> None:
        self._random = random
        self._priorities: dict[Task, float] = {}
        self._lowest = 0.0

    def highest(self, candidates: list[Task]) -> Task:
        priorities, best, top = self._priorities, candidates[0], float("-inf")
        for task in candidates:
            priority = priorities.get(task)
            if priority is None:
                priority = priorities[task] = self._random()
            if priority > top:
                best, top = task, priority
        return best

    def demote(self, task: Task) -> None:
        self._lowest = self._priorities[task] = self._lowest - 1

    def renew(self, task: Task) -> None:
        """Or a thread of high priority would cut every wait short, and one of low priority none."""
        if self._priorities.get(task, 0) >= 0:
            self._priorities.pop(task, None)
