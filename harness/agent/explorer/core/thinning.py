"""Take the switch points out of code that a thread runs again and again, but for a sample of its rounds.

A stress loop repeats one race thousands of times, and its first rounds show that race as well as its last. This is the
adaptive sampling of Marino, Musuvathi and Narayanasamy, "LiteRace", PLDI 2009, without its randomness: what is skipped
depends only on the schedule, so a replay skips the same.

Even to count the rounds costs several times as much as to run them. So in the end a thread *coasts*: it has no switch
points at all, and keeps the turn until it waits or ends.
"""

from __future__ import annotations

from .actors import ThreadActor
from .schedule import Loops

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable

_FIRST_VISITS = 10
# By the number of binary digits of a visit: the distance between the samples. Primes do not fall in step with a loop.
_STRIDES = (1, 1, 1, 1, 5, 11, 17, 37, 67, 131, 257, 521, 1031, 2053, *[4099] * 50)
_THREADS_APART = 16  # Later threads are counted together, or a loop that starts threads would never be thinned.
_PLENTY, _FEW_VISITS = 12_000, 2  # After so many more steps, only these first visits are sure to have switch points.
_PLENTY_OF_THREADS = 200
_BURST, _MOST_BURSTS = 300, 100  # steps in full after a preemption, and how often
_SKIPS_BETWEEN_OFFERS = 101


class Thinning:
    """Of one process in one schedule. A *key* stands for a function, a loop, a line or an operation on a lock."""

    def __init__(self, actors: list[ThreadActor], loops: Loops, may_poll: Callable[[ThreadActor], bool]) -> None:
        self._actors, self._may_poll = actors, may_poll
        self.steps_left = loops.thins_after or 0  # The scheduler counts them down, and on below zero.
        self.skipped = 0
        self._next_offer = loops.coasts_after
        self.has_coasted = False
        self._bursts_left, self._burst_ends = _MOST_BURSTS, 0  # when `steps_left` falls below that

    @property
    def has_had_plenty(self) -> bool:
        is_long = self.steps_left < -_PLENTY or self.has_coasted or len(self._actors) > _PLENTY_OF_THREADS
        return is_long and self.skipped > 0

    def add(self, actor: ThreadActor) -> None:
        if len(self._actors) >= _THREADS_APART:
            actor.visits = self._actors[-1].visits

    def on_preemption(self) -> None:
        """What the next thread does meanwhile is what a story must tell."""
        if self._bursts_left:
            self._bursts_left -= 1
            self._burst_ends = min(self.steps_left - _BURST, 0)

    def skips(self, me: ThreadActor, key: object) -> bool:
        """Count a visit, and return whether it has no switch points."""
        visits = me.visits[key] = me.visits.get(key, 0) + 1
        if self.steps_left >= self._burst_ends:
            return False
        if self.steps_left < -_PLENTY and visits > _FEW_VISITS:
            stride = _STRIDES[-1]
        elif visits > _FIRST_VISITS:
            stride = _STRIDES[visits.bit_length()]
        else:
            return False
        if not visits % stride:
            me.pace.count_skipped(stride)
            return False
        self.skipped += 1
        if self.skipped - self.steps_left >= self._next_offer:
            self._offer_to_coast(me)
        return True

    def _offer_to_coast(self, me: ThreadActor) -> None:
        """A loop may wait for another thread, and so must go on giving way."""
        self._next_offer += _SKIPS_BETWEEN_OFFERS
        me.quiet += 1
        if not self._may_poll(me):
            me.coasts = self.has_coasted = True
        else:
            me.quiet -= 1
