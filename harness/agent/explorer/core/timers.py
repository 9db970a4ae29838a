"""When virtual time passes, and which waits end with it.

Time passes when no thread can run. It may also pass early, which is how a short wait expires while others could still
run, but only by `SHORT` in a whole schedule, and a longer wait is never charged for that.
"""

from __future__ import annotations

from operator import attrgetter

from .actors import ThreadActor
from .clock import clock

SHORT = 400_000  # microseconds
_NEARLY_OVER = 100  # a longer wait counts as short in its last hundredth
_MOST_HURRIES = 6  # for one thread; a heartbeat must not use up the allowance in its first moments
_STEPS_PER_MICROSECOND = 2
_ENDLESS_STEPS = 100_000


class Timers:
    def __init__(self, outlasted: dict[str, int]) -> None:
        self.waiting: list[ThreadActor] = []
        self.outlasted = outlasted  # by loop: how long it is known to wait for another thread
        self.learned: dict[str, int] = {}
        self.allowance = SHORT

    def add(self, actor: ThreadActor, seconds: float, sleeps: bool) -> None:
        actor.duration, actor.sleeps, actor.in_timed_wait = round(seconds * 1e6), sleeps, True
        actor.deadline = clock.now + actor.duration
        self.waiting.append(actor)

    def due(self) -> list[ThreadActor]:
        now = clock.now
        return [actor for actor in self.waiting if actor.deadline <= now]

    def earliest(self) -> ThreadActor:
        return min(self.waiting, key=attrgetter("deadline"))

    def hasty(self) -> ThreadActor | None:
        """The wait that may expire next although a thread could run."""
        limit, found = clock.now + self.allowance, None
        for actor in self.waiting:
            is_short = actor.duration <= SHORT or actor.deadline - clock.now <= actor.duration // _NEARLY_OVER
            if actor.deadline <= limit and is_short and actor.hurried < _MOST_HURRIES:
                limit, found = actor.deadline - 1, actor
        return found

    def hurry(self, actor: ThreadActor) -> None:
        actor.hurried += 1
        self.run_late(max(actor.deadline - clock.now, 0), actor)

    def run_late(self, microseconds: int, hurried: ThreadActor | None = None) -> None:
        self.allowance -= microseconds
        clock.skip_to(clock.now + microseconds)
        for other in self.waiting:
            other.deadline += microseconds if other is not hurried and other.duration > SHORT else 0

    def pass_during_loops(self, looping: list[ThreadActor]) -> None:
        """Every thread that can run has looped for long. Does it compute, or wait for a sleeper?

        Nobody can tell, so loops take about the time that they would really take. Once a loop has outlasted a wait,
        later schedules skip that much at once. Only a sleep is cut short on suspicion, and never near a time limit.
        """
        for actor in looping:
            clock.now += (actor.work - actor.counted) // _STEPS_PER_MICROSECOND
            actor.counted = actor.work
        if not self.waiting:
            return
        first = self.earliest()
        ages = {actor.loop.name: first.deadline - actor.loop_began[0] for actor in looping if actor.loop}
        known = all(self.outlasted.get(name, 0) >= age for name, age in ages.items())
        endless = all(actor.work - actor.loop_began[1] > _ENDLESS_STEPS for actor in looping)
        far_from_limits = all(
            actor.sleeps or actor.deadline - clock.now > 2 * (first.deadline - clock.now) for actor in self.waiting
        )
        if known or (endless and far_from_limits):
            clock.skip_to(first.deadline)
        if first.deadline <= clock.now and not known:
            self.learned.update({name: age + age // 8 for name, age in ages.items()})
