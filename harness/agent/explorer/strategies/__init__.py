"""The interface of a strategy. Each has its own file, and `mix.py` says how often each gets a turn."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Container, Mapping, TypeVar

    from ..core.actors import Actor
    from .profile import Profile

    Random = Callable[[], float]
    T = TypeVar("T")


class Strategy:
    """One object makes the choices of one schedule. All its randomness comes from `random`."""

    focus: Container[str] | None = None  # it is asked only at sites with these keys, and wherever a thread must stop

    def __init__(self, random: Random, profile: Profile, orders: Any) -> None:
        """`orders` come from its planner, if it has one."""

    def choose(self, candidates: list[Actor], current: Actor | None) -> Actor | None:
        """Who runs next? `current` is among the candidates, or None if the last thread cannot go on.

        A candidate's `site` and `subject` tell what it would do. The last one may still be in a short timed wait.
        """
        raise NotImplementedError

    def demote(self, actor: Actor) -> None:
        """It has looped for long, and must not win every choice."""

    def renew(self, actor: Actor) -> None:
        """It begins a timed wait."""

    def forked(self, thread: str) -> None:
        """This is now a child process, whose only thread has that name."""

    def lets_leave(self, actor: Actor, seconds: float) -> bool:
        """Whether a thread that has been in native code for so long loses its turn."""
        return True

    def findings(self) -> Any:
        """What its planner should know of this schedule."""


def weighted(random: Random, weights: Mapping[T, float]) -> T:
    point = random() * sum(weights.values())
    for item, weight in weights.items():  # noqa: B007
        point -= weight
        if point < 0:
            break
    return item
