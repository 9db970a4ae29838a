"""When virtual time passes, and which waits end with it.

Time passes when no thread can run. It may also pass early, which is how a short wait expires while others could still
run, but only by `_SHORT` in a whole schedule, and a longer wait is never charged for that.
"""

from __future__ import annotations

from .clock import clock
from .tasks import Task

_SHORT = 400_000  # microseconds
_NEARLY_OVER = 100  # a longer wait counts as short in its last hundredth
_MOST_HURRIES = 6  # for one thread; a heartbeat must not use up the allowance in its first moments
_STEPS_PER_MICROSECOND = 2
_ENDLESS_STEPS = 100_000


class Timers:
    def __init__(self, outlasted: dict[str, int]) -> None:
        self.waiting: list[Task] = []
        self.outlasted = outlasted  # by loop: how long it is known to wait for another thread
        self.learned: dict[str, int] = {}
        self._allowance = _SHORT

    def add(self, task: Task, seconds: float, sleeps: bool) -> None:
        task.duration, task.sleeps = round(seconds * 1e6), sleeps
        task.deadline = clock.now + task.duration
        self.waiting.append(task)

    def due(self) -> list[Task]:
        now = clock.now
        return [task for task in self.waiting if task.deadline <= now]

    def earliest(self) -> Task:
        return min(self.waiting, key=_deadline)

    def hasty(self) -> Task | None:
        """The wait that may expire next although a thread could run."""
        limit, found = clock.now + self._allowance, None
        for task in self.waiting:
            is_short = task.duration <= _SHORT or task.deadline - clock.now <= task.duration // _NEARLY_OVER
            if task.deadline <= limit and is_short and task.hurried < _MOST_HURRIES:
                limit, found = task.deadline - 1, task
        return found

    def hurry(self, task: Task) -> None:
        skipped = max(task.deadline - clock.now, 0)
        task.hurried += 1
        self._allowance -= skipped
        clock.skip_to(task.deadline)
        for other in self.waiting:
            other.deadline += skipped if other is not task and other.duration > _SHORT else 0

    def pass_during_loops(self, looping: list[Task]) -> None:
        """Every thread that can run has looped for long. Does it compute, or wait for a sleeper?

        Nobody can tell, so loops take about the time that they would really take. Once a loop has outlasted a wait,
        later schedules skip that much at once. Only a sleep is cut short on suspicion, and never near a time limit.
        """
        for task in looping:
            clock.now += (task.steps - task.counted) // _STEPS_PER_MICROSECOND
            task.counted = task.steps
        if not self.waiting:
            return
        first = self.earliest()
        ages = {task.loop.name: first.deadline - task.loop_began[0] for task in looping if task.loop}
        known = all(self.outlasted.get(name, 0) >= age for name, age in ages.items())
        endless = all(task.steps - task.loop_began[1] > _ENDLESS_STEPS for task in looping)
        far_from_limits = all(
            task.sleeps or task.deadline - clock.now > 2 * (first.deadline - clock.now) for task in self.waiting
        )
        if known or (endless and far_from_limits):
            clock.skip_to(first.deadline)
        if first.deadline <= clock.now and not known:
            self.learned.update({name: age + age // 8 for name, age in ages.items()})


def _deadline(task: Task) -> int:
    return task.deadline
