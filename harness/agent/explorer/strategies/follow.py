"""Follow a list of turns, as far as the program allows. After the last, each thread runs for as long as it can."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..core.actors import Actor
from ..core.clock import real
from ..core.interfaces import Strategy
from ..core.schedule import AWAY, CHOSE, COMPUTING, OPEN, PAUSED, Turn, process_of

_NOT_YET = 1 << 62


class Follow(Strategy):
    def __init__(self, turns: Sequence[Turn], patience: float = 0.0, may_come: Callable[[str], bool] = bool) -> None:
        """It waits for `patience` seconds if native code takes longer than before, and that thread `may_come` back."""
        self._all, self._patience, self._may_come = [turn for turn in turns if turn.ending != CHOSE], patience, may_come
        self._chosen = [turn for turn in turns if turn.ending == CHOSE]
        self.forked("")

    def forked(self, thread: str) -> None:
        self._turns = [turn for turn in self._all if process_of(turn.actor) == thread][::-1]  # the current one last
        self._values = {turn[:2]: turn.value for turn in self._chosen if process_of(turn.actor) == thread}
        self._waiting_since = 0.0
        self._visits: dict[tuple[str, str], int] = {}  # by actor and place
        self._anchors = {(turn.actor, turn.place, turn.visits) for turn in self._turns if turn.place}
        self._reached: dict[tuple[str, str, int], int] = {}  # the actor's steps at each anchor

    def visit(self, actor: Actor, place: str) -> int:
        """Count a step, and return which of the actor's visits to that place it is."""
        visits = self._visits[actor.name, place] = self._visits.get((actor.name, place), 0) + 1
        if (actor.name, place, visits) in self._anchors:
            self._reached[actor.name, place, visits] = actor.steps
        return visits

    def _last_step(self, turn: Turn) -> int:
        return self._reached.get((turn.actor, turn.place, turn.visits), _NOT_YET) if turn.place else turn.steps

    def is_in_last_turn(self) -> bool:
        return len(self._turns) <= 1 and not self._values

    def is_near_the_end(self, actor: Actor, steps: int) -> bool:
        return bool(self._turns) and 0 <= self._turns[-1].steps - actor.steps < steps

    def has_values_left(self) -> bool:
        return bool(self._values)

    def pick(self, actor: Actor, options: list[int]) -> int:
        value = self._values.pop((actor.name, actor.choices), options[0])
        return value if value in options else options[0]

    def choose(self, candidates: list[Actor], current: Actor | None) -> Actor | None:
        turns = self._turns
        if not self._waiting_since and turns:
            steps, ending = self._last_step(turns[-1]), turns[-1].ending
            if ending == AWAY:  # A call that blocked last time may return at once, so the next step is the place.
                steps += 1
            if current and not (ending in (PAUSED, AWAY) and current.steps >= steps):
                return current
            turns.pop()
        while turns:
            name = turns[-1].actor
            chosen = next((actor for actor in candidates if actor.name == name), None)
            if chosen is None and self._waits_for(name):
                return None
            self._waiting_since = 0.0
            if chosen is not None:
                return chosen
            turns.pop()
        return current or candidates[0]

    def _waits_for(self, name: str) -> bool:
        self._waiting_since = self._waiting_since or real()
        return real() - self._waiting_since < self._patience and self._may_come(name)

    def is_due_to_leave_at_work(self, actor: Actor) -> bool:
        """Whether the others went on during this very step, in which the actor computes in native code."""
        turn = self._turns[-1] if self._turns else Turn("", 0, OPEN)
        has_computed = turn.actor == actor.name and turn.ending == AWAY and turn.value == COMPUTING
        return has_computed and actor.steps == self._last_step(turn)

    def lets_leave(self, actor: Actor, seconds: float) -> bool:
        if not self._turns or seconds >= self._patience:
            return True
        turn = self._turns[-1]
        return turn.ending == OPEN or (turn.ending == AWAY and actor.steps >= self._last_step(turn))
