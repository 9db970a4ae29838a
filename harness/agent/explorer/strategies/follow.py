"""Follow a list of turns, as far as the program allows. After the last, each thread runs for as long as it can."""

from __future__ import annotations

from ..core.clock import real
from ..driver import log
from . import Strategy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.actors import Actor

_PATIENCE = 1.0  # seconds that native code may take longer than it took before


class Follow(Strategy):
    def __init__(self, random: object, profile: object, orders: log.Turns) -> None:
        self._all = orders
        self.patience = 0.0
        self.forked("")

    def forked(self, thread: str) -> None:
        self._turns = [turn for turn in self._all if log.process_of(turn[0]) == thread][::-1]  # the current one last
        self._waiting_since = 0.0

    def is_in_last_turn(self) -> bool:
        return len(self._turns) <= 1

    def be_patient(self) -> None:
        self.patience = _PATIENCE

    def choose(self, candidates: list[Actor], current: Actor | None) -> Actor | None:
        turns = self._turns
        if not self._waiting_since and turns:
            _, steps, ending = turns[-1]
            # A call that blocked last time may return at once.
            if current and not (ending in (log.PAUSED, log.AWAY) and current.steps >= steps + (ending == log.AWAY)):
                return current
            turns.pop()
        while turns:
            name = turns[-1][0]
            chosen = next((actor for actor in candidates if actor.name == name), None)
            if chosen is None and self._may_come(name, candidates[0]):
                return None
            self._waiting_since = 0.0
            if chosen is not None:
                return chosen
            turns.pop()
        return current or candidates[0]

    def _may_come(self, name: str, other: Actor) -> bool:
        self._waiting_since = self._waiting_since or real()
        scheduler = other.scheduler
        awaited = any(actor.name == name for actor in scheduler.away) or bool(scheduler.strangers)
        return awaited and real() - self._waiting_since < self.patience

    def lets_leave(self, actor: Actor, seconds: float) -> bool:
        if not self._turns or seconds >= self.patience:
            return True
        _, steps, ending = self._turns[-1]
        return ending == log.OPEN or (ending == log.AWAY and actor.steps >= steps)
