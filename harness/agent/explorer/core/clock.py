"""Virtual time."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable

from ...cpython import native

__tracebackhide__ = True

real, real_sleep, _processor_time = time.monotonic, time.sleep, time.process_time
TICK = 10  # microseconds for each reading, so that a loop on the clock ends
_times_asleep: Callable[[], float] = native.times_asleep if native.IS_AVAILABLE and sys.platform == "linux" else real
_NATIVE_WAIT = 0.0009


class Clock:
    """It runs with real time, except while a scheduler holds it."""

    def __init__(self) -> None:
        self.now: int = 0  # microseconds
        self.readings = 0
        self.is_read_by_the_program = False
        self.on_skip: Callable[[int], None] = lambda microseconds: None
        self._held = False
        self.began = self._real = real()  # The second is when `now` was last right.
        self._lone_reading: tuple[object, float, float, float] | None = None

    def catch_up(self) -> None:
        """Add the real time since the last `mark`."""
        moment = real()
        self.now, self._real = self.now + int((moment - self._real) * 1e6), moment

    def skip_to(self, moment: int) -> None:
        if moment > self.now:
            self.on_skip(moment - self.now)
            self.now, self._lone_reading = moment, None

    def mark(self) -> None:
        self._real = real()

    def hold(self) -> None:
        if not self._held:
            self.catch_up()
        self._held, self._lone_reading = True, None

    def let_run(self) -> None:
        if self._held:
            self.mark()
        self._held = False

    def read(self, lone_turn: object) -> int:
        """In nanoseconds. `lone_turn` stands for the reader's turn, if no parked thread looks after it."""
        if not self._held:
            return (self.now + int((real() - self._real) * 1e6) + 1) * 1000
        if lone_turn:
            self._add_unseen_wait(lone_turn)
        self.now, self.readings = self.now + TICK, self.readings + 1
        return self.now * 1000 + self.readings % 333 * 3  # a heap would take two timers of one instant in any order

    def _add_unseen_wait(self, turn: object) -> None:
        """With no parked thread to notice it, a wait in native code shows only as time that used no processor."""
        last, self._lone_reading = self._lone_reading, (turn, real(), _processor_time(), _times_asleep())
        if last is not None and last[0] == turn and last[3] != self._lone_reading[3]:  # or it only waited for a core
            waited = (self._lone_reading[1] - last[1]) - (self._lone_reading[2] - last[2])
            self.now += int(waited * 1e6) if waited > _NATIVE_WAIT else 0


class _RealClock(Clock):
    """For a program that compares Python's clocks with others. Nothing holds it, and it waits in place of a skip."""

    @property
    def now(self) -> int:
        return int((real() - self.began) * 1e6)

    @now.setter
    def now(self, moment: int) -> None:
        pass

    def skip_to(self, moment: int) -> None:
        while self.now < moment:
            real_sleep(max(moment - self.now, 0) / 1e6)

    def read(self, lone_turn: object) -> int:
        self.readings += 1
        return int((real() - self.began) * 1e9)


clock = Clock()


def use_real_time() -> None:
    """Before the clock is first read. Other modules have imported the object, so it must stay the same one."""
    clock.__class__ = _RealClock
