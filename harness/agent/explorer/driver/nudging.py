"""Decide when to signal a thread that is silent in native code, so that the C library can see what it waits for."""

from __future__ import annotations

from ...cpython.preloaded import Library
from ..core.actors import RUNNING, NativeCall, ThreadActor
from ..core.clock import real

_BEFORE_A_SPIN = 0.0005  # seconds of silence
_AFTER_A_SURVEY = 0.1


class Nudger:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._steps_left, self._surveyed_at = 0, 0.0
        self._nudged_after = 0.0
        self._last: object = None  # the wait that it has looked into

    def keeps_the_turn(self, runner: ThreadActor, call: NativeCall, silence: float) -> bool:
        """Whether it is too early to let the others go on without this thread."""
        steps_left = self._library.survey.steps_left
        if steps_left != self._steps_left:
            self._steps_left, self._surveyed_at = steps_left, real()
        if call == RUNNING:
            if silence > _BEFORE_A_SPIN and not self._nudged_after < silence < 1.5 * self._nudged_after:
                self._nudged_after = silence  # Each nudge costs a thread that computes about a millisecond.
                self._library.nudge(runner.tid)
            return real() - self._surveyed_at < _AFTER_A_SURVEY
        wait = runner, runner.questions, call
        if not call.is_lock or runner.waits_for_real or wait == self._last:
            return False
        self._last = wait
        self._library.nudge(runner.tid)
        return True
