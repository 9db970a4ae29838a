"""When virtual time passes, and which waits end with it.

Time passes when no thread can run. It may also pass early, which is how a short wait expires while others could still
run, but only by `rules.max_delay` in a whole schedule, and a longer wait is never charged for that.
"""

from __future__ import annotations

from operator import attrgetter

from .actors import ThreadActor, Wait
from .clock import Clock
from .rules import USUAL_MAX_DELAY, rules

_LAST_PART = 100  # A longer wait may end early too, once no more than this part of it is left.
_SAME_MOMENT = 200  # microseconds; readings of the clock alone set two equal waits so far apart
_MOST_EARLY_ENDS = 6  # for one thread, so that a heartbeat cannot use up the allowance in its first moments
_STEPS_PER_MICROSECOND = 2
_ENDLESS_STEPS = 100_000


class Timers:
    def __init__(self, clock: Clock, outlasted: dict[str, int]) -> None:
        self.clock = clock
        self.waiting: list[ThreadActor] = []
        self.outlasted = outlasted  # by loop: how long it is known to wait for another thread
        self.learned: dict[str, int] = {}
        self.allowance, self.delayed = rules.max_delay, 0
        self._short = max(rules.max_delay, USUAL_MAX_DELAY)  # the longest wait that counts as short

    def add(self, actor: ThreadActor, seconds: float, is_a_sleep: bool) -> None:
        wait, actor.in_timed_wait = actor.wait, True
        wait.duration, wait.is_a_sleep = round(seconds * 1e6), is_a_sleep
        wait.deadline = self.clock.now + wait.duration
        self.waiting.append(actor)

    def remove(self, actor: ThreadActor) -> None:
        actor.in_timed_wait = False
        self.waiting.remove(actor)

    def due(self) -> list[ThreadActor]:
        now = self.clock.now
        return [actor for actor in self.waiting if actor.wait.deadline <= now]

    def earliest(self) -> ThreadActor:
        return min(self.waiting, key=attrgetter("wait.deadline"))

    def next_to_end_early(self) -> ThreadActor | None:
        """The thread whose wait may expire next although another could run."""
        found = None
        for actor in self.waiting:
            is_sooner = found is None or actor.wait.deadline < found.wait.deadline
            if is_sooner and self._may_end_early(actor.wait, self.allowance):
                found = actor
        return found

    def is_held_by_a_low_limit(self, actor: ThreadActor) -> bool:
        """For a wait that may not end early: whether it could under the usual limit."""
        return self._may_end_early(actor.wait, self.allowance + USUAL_MAX_DELAY - rules.max_delay)

    def _may_end_early(self, wait: Wait, allowance: int) -> bool:
        left, last_part = wait.deadline - self.clock.now, wait.duration // _LAST_PART
        if rules.max_delay < USUAL_MAX_DELAY:  # Two threads that sleep equally long must still be able to race.
            allowance = max(allowance, min(last_part, _SAME_MOMENT))
        is_short = wait.duration <= self._short or left <= last_part
        return left <= allowance and is_short and wait.early_ends < _MOST_EARLY_ENDS

    def end_early(self, actor: ThreadActor) -> None:
        actor.wait.early_ends += 1
        self.run_late(max(actor.wait.deadline - self.clock.now, 0), actor)

    def run_late(self, microseconds: int, ending: ThreadActor | None = None) -> None:
        self.allowance = max(self.allowance - microseconds, 0)
        self.clock.skip_to(self.clock.now + microseconds)
        self.postpone(microseconds, ending)

    def postpone(self, microseconds: int, ending: ThreadActor | None) -> None:
        """So much time has passed early, which the long waits are not charged for."""
        self.delayed += microseconds
        for other in self.waiting:
            if other is not ending and other.wait.duration > self._short:
                other.wait.deadline += microseconds

    def pass_during_loops(self, looping: list[ThreadActor], may_guess: bool) -> None:
        """Every thread that can run has looped for long. Does it compute, or wait for a sleeper?

        Nobody can tell, so loops take about the time that they would really take. Once a loop has outlasted a wait,
        later schedules skip that much at once. Only a sleep is cut short on suspicion, and never near a time limit.
        """
        paces = [actor.pace for actor in looping]
        for pace in paces:
            self.clock.now += pace.take_uncharged_work() // _STEPS_PER_MICROSECOND
        if not self.waiting:
            return
        first = self.earliest().wait
        ages = {pace.loop.name: first.deadline - pace.loop_began_at for pace in paces if pace.loop}
        is_known = all(self.outlasted.get(name, 0) >= age for name, age in ages.items())
        is_endless = all(pace.work - pace.work_before_loop > _ENDLESS_STEPS for pace in paces)
        if is_known or (may_guess and is_endless and self._is_far_from_limits(first)):
            self.clock.skip_to(first.deadline)
        if first.deadline <= self.clock.now and not is_known:
            self.learned.update({name: age + age // 8 for name, age in ages.items()})

    def _is_far_from_limits(self, first: Wait) -> bool:
        waits, now = [actor.wait for actor in self.waiting], self.clock.now
        return all(wait.is_a_sleep or wait.deadline - now > 2 * (first.deadline - now) for wait in waits)
