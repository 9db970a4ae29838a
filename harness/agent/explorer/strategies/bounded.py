"""Exhaustive search with a growing bound on preemptions: Musuvathi and Qadeer, "Iterative Context Bounding for
Systematic Testing of Multithreaded Programs", PLDI 2007.

A schedule is a list of departures from the plain one, in which the running thread goes on for as long as it can. The
planner goes through these lists depth first, for 0 preemptions, then for 1, and so on. It looks at every site, shared
key or not, because it is the only strategy that makes a claim about the schedules that it did not run.
"""

from __future__ import annotations

from . import Strategy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Iterator, List, Tuple

    from ..profile import Profile
    from ..tasks import Task
    from . import Random

    Departure = Tuple[int, int, int]  # at which choice, to which option, of how many
    Choices = List[Tuple[int, int]]  # for each: how many options it had, and how many of these were no preemption

_MOST_CHOICES = 50_000


class Bounded(Strategy):
    def __init__(self, random: Random, profile: Profile, orders: list[Departure]) -> None:
        self._departures = {at: (option, count) for at, option, count in orders}
        self._choices: Choices = []
        self._reliable = True

    def choose(self, candidates: list[Task], current: Task | None) -> Task:
        if len(candidates) == 1:
            return candidates[0]
        at, hasty = len(self._choices), candidates[-1] in candidates[-1].scheduler.timers.waiting
        self._choices.append((len(candidates), 1 if current else len(candidates) - hasty))
        if at not in self._departures:
            return current or candidates[0]
        option, count = self._departures.pop(at)
        self._reliable &= count == len(candidates)
        return sorted(candidates, key=lambda task: task is not current)[option % len(candidates)]

    def findings(self) -> Choices | None:
        """None if the same choices did not lead to the same options as before."""
        return self._choices if self._reliable and not self._departures and len(self._choices) < _MOST_CHOICES else None


class Planner:
    def __init__(self) -> None:
        self.bound: int | None = None  # every schedule with so many preemptions has run
        self.exhausted = self.given_up = False
        self._choices: Choices = []
        self._beyond_the_bound = False
        self._search = self._all_bounds()
        self.orders = next(self._search)

    def learn(self, choices: Choices | None) -> None:
        if choices is None:
            self.given_up, self.bound = True, None
        else:
            self._choices = choices
            self.orders = next(self._search, [])

    def _all_bounds(self) -> Iterator[list[Departure]]:
        while not self.exhausted:
            bound, self._beyond_the_bound = 0 if self.bound is None else self.bound + 1, False
            yield []
            stack = [self._departures_after([], bound, self._choices)]
            while stack:
                following = next(stack[-1], None)
                if following is None:
                    stack.pop()
                else:
                    yield following[0]
                    stack.append(self._departures_after(*following, self._choices))
            self.bound, self.exhausted = bound, not self._beyond_the_bound

    def _departures_after(
        self, made: list[Departure], left: int, choices: Choices
    ) -> Iterator[tuple[list[Departure], int]]:
        for at in range(made[-1][0] + 1 if made else 0, len(choices)):
            count, free = choices[at]
            self._beyond_the_bound |= count > free and not left
            for option in range(1, count if left else free):
                yield [*made, (at, option, count)], left - (option >= free)
