"""Exhaustive search with a growing bound on preemptions: Musuvathi and Qadeer, "Iterative Context Bounding for
Systematic Testing of Multithreaded Programs", PLDI 2007.

A schedule is a list of departures from the plain one, in which the running thread goes on for as long as it can. The
planner goes through these lists depth first, for 0 preemptions, then for 1, and so on. It looks at every site, shared
key or not, because it makes a claim about the schedules that it did not run. It leaves
chosen values plain, so it makes no claim about a program that has them.
"""

from __future__ import annotations

import marshal

from ..core.actors import Actor
from ..core.interfaces import Strategy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Iterator, List, Tuple

    Departure = Tuple[int, int, int]  # at which choice, to which option, of how many
    Choices = List[Tuple[int, int]]  # for each: how many options it had, and how many of these were no preemption

_MOST_CHOICES = 50_000
_MOST_KEPT = 3_000_000  # bytes; beyond, the search ends with the bound that it is at


class Bounded(Strategy):
    def __init__(self, random: object, profile: object, orders: list[Departure]) -> None:
        self._departures = {at: (option, count) for at, option, count in orders}
        self._choices: Choices = []
        self._reliable = True

    def choose(self, candidates: list[Actor], current: Actor | None) -> Actor:
        if len(candidates) == 1:
            return candidates[0]
        ready = len(candidates) - 1 if candidates[-1].in_timed_wait else len(candidates)
        option = self._option(len(candidates), 1 if current else ready)
        return sorted(candidates, key=lambda one: one is not current)[option] if option else current or candidates[0]

    def _option(self, count: int, free: int) -> int:
        option, expected = self._departures.pop(len(self._choices), (0, count))
        self._choices.append((count, free))
        self._reliable &= count == expected
        return option % count

    def findings(self) -> Choices | None:
        """None if the same choices did not lead to the same options as before."""
        return self._choices if self._reliable and not self._departures and len(self._choices) < _MOST_CHOICES else None


class Planner:
    """It runs no schedule twice: those of one bound are kept, and each preemption in them begins one of the next."""

    def __init__(self) -> None:
        self.bound: int | None = None  # every schedule with so many preemptions has run
        self.exhausted = self.given_up = False
        self._choices: Choices = []
        self._search = self._all_bounds()
        self.orders = next(self._search)

    def learn(self, choices: Choices | None) -> None:
        if choices is None:
            self.given_up, self.bound = True, None
        else:
            self._choices = choices
            self.orders = next(self._search, [])

    def _all_bounds(self) -> Iterator[list[Departure]]:
        stack: list[Iterator[list[Departure]]] = [iter([[]])]
        while not (self.exhausted or self.given_up):
            kept, room = [], _MOST_KEPT
            while stack:
                made = next(stack[-1], None)
                if made is None:
                    stack.pop()
                    continue
                yield made
                later = self._choices[_after(made) :]
                stack.append(_departures(made, later, preempting=False))
                if room > 0 and any(count > free for count, free in later):
                    kept.append(marshal.dumps((made, later)))
                    room -= len(kept[-1])
            self.bound = 0 if self.bound is None else self.bound + 1
            self.exhausted, self.given_up = not kept, room <= 0
            stack = [(made for one in kept for made in _departures(*marshal.loads(one), preempting=True))]


def _after(made: list[Departure]) -> int:
    return made[-1][0] + 1 if made else 0


def _departures(made: list[Departure], later: Choices, *, preempting: bool) -> Iterator[list[Departure]]:
    for at, (count, free) in enumerate(later, _after(made)):
        for option in range(free, count) if preempting else range(1, free):
            yield [*made, (at, option, count)]
