"""Notice that a process's main thread has stayed in one wait, whatever its other threads do.

One long system call needs only /proc. A wait that is repeated, as by a polling loop or an event loop, counts if three
looks find the main thread, or the main task, at the same place. Long before that, a main thread which does next to
nothing is worth an early look, for a cycle or a dead worker.
"""

from __future__ import annotations

import math
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..model.evidence import Evidence, Stack, Task
from .gathering import frames
from .linux import calls, gil, procfs

_GLANCES, _LONGEST_GLANCE = 10, 0.25  # at /proc in each period, and the seconds between two
_EARLY_SECONDS, _LONGEST_EARLY_PAUSE = 3.0, 60.0
_ANY = -2  # in place of a count of sleeps: the thread is on its way back from answering
_BUSY = 0.25  # of a processor: a thread that takes more is at work


@dataclass(frozen=True)
class Alert:
    """Why the process was looked at."""

    seconds: float  # for which it has stood still
    is_early: bool  # that is too short for a stall, so only a diagnosis that is nearly sure is worth a warning


class Standstill:
    def __init__(self, pid: int, seconds: float, look: Callable[[], Evidence]) -> None:
        """With 0 `seconds` it never notices anything. `look` must not disturb the process."""
        self._pid, self._seconds, self._look = pid, seconds, look
        self._glance = min(seconds / _GLANCES, _LONGEST_GLANCE)
        self._is_watching = bool(seconds) and not procfs.unavailable()
        self._has_warned = False
        self.restart()

    def restart(self) -> None:
        """For a process that is known to have advanced."""
        now = time.monotonic()
        self._next_glance = now + self._glance if self._is_watching else math.inf
        self._sleeps, self._asleep_since, self._is_asleep = -1, now, False
        self._spent = (now, -1.0)
        self._forget_the_place(now)
        self._quiet_since, self._spent_before, self._early_pause = now, -1, _EARLY_SECONDS

    def _forget_the_place(self, now: float) -> None:
        self._place: object = None
        self._there_since, self._next_look = now, now + self._seconds / 4

    @contextmanager
    def excusing(self) -> Iterator[None]:
        """Around an attempt at a proof, which may wake the thread to ask its agent."""
        before = self._main() if self._is_asleep and self._next_glance < math.inf else None
        yield
        self._is_asleep = before is not None and before.sleeps == self._sleeps and _only_others_end(before.call)
        if before and self._is_asleep and (after := self._main()) and after.call in (before.call, None):
            self._sleeps = after.sleeps if after.call else _ANY

    def _main(self) -> procfs.ThreadState | None:
        try:
            return procfs.read_thread(self._pid, self._pid, forgiving=True)
        except OSError:
            return None

    def check(self, warn: Callable[[Evidence, Alert], bool]) -> None:
        """Call `warn` if a look is due. There is one stall at most, and no early look after one has given a warning."""
        now = time.monotonic()
        if now < self._next_glance:
            return
        self._next_glance = now + self._glance
        if (main := self._main()) is None:
            return
        has_woken = self._sleeps != _ANY and (self._sleeps != main.sleeps or main.state == "R")
        self._asleep_since = now if has_woken else self._asleep_since
        self._sleeps, self._is_asleep = main.sleeps, True
        if now - self._asleep_since >= self._seconds or (has_woken and self._is_repeating(main, now)):
            self._is_watching, self._next_glance = False, math.inf
            warn(self._look(), Alert(self._seconds, is_early=False))
        elif not self._has_warned and self._is_worth_an_early_look(main, now):
            self._spent_before = -1  # answering is no work of the program's
            if now - self._asleep_since >= _EARLY_SECONDS:  # nor does it end a long wait
                self._sleeps = _ANY
            self._early_pause = min(self._early_pause * 1.5, _LONGEST_EARLY_PAUSE)
            self._has_warned = warn(self._look(), Alert(_EARLY_SECONDS, is_early=True))

    def _is_worth_an_early_look(self, main: procfs.ThreadState, now: float) -> bool:
        """It has stayed in one wait, or it only polls."""
        if self._spent_before < 0:
            self._quiet_since, self._spent_before = now - self._glance, procfs.processor_time(main)
        if now - self._quiet_since < self._early_pause or main.call is None:
            return False
        if now - self._asleep_since >= _EARLY_SECONDS:
            return True
        if not (main.call.name in calls.POLLS or calls.is_timed(main.call)):
            return False
        spent, self._spent_before = (procfs.processor_time(main) - self._spent_before) / 1e9, -1
        return spent < _BUSY * (now - self._quiet_since)

    def _is_repeating(self, main: procfs.ThreadState, now: float) -> bool:
        (then, before), spent = self._spent, procfs.processor_time(main) / 1e9
        if now - then >= self._seconds / 4 or before < 0:
            self._spent = now, spent
            if before >= 0 and spent - before > _BUSY * (now - then):
                self._forget_the_place(now)
        if now < self._next_look or main.call is None:
            return False
        place = self._find_the_place(main, main.call)
        if place is None or place != self._place:
            self._place, self._there_since = place, now
        self._spent, self._next_look = (now, -1.0), now + self._seconds / 2  # answering is no work of the program's
        return now - self._there_since >= self._seconds

    def _find_the_place(self, main: procfs.ThreadState, call: procfs.Call) -> object:
        """None if the thread is making progress, or may be."""
        from .gathering import pyspy

        is_polling = call.name in calls.POLLS
        if not (is_polling or calls.is_timed(call) or gil.may_be_awaited_by(main)):
            return None  # somebody has ended its last wait
        spied = "" if is_polling else pyspy.dump(self._pid)  # it cannot see tasks
        if not isinstance(spied, str):  # the first thread's control block is not on a stack, so it is the oldest
            ours = [thread for thread in spied if thread.tid == self._pid or thread.name == "MainThread"] or spied[-1:]
            return _place(ours[0].frames) if ours else None
        return self._place_by_the_agent(call)

    def _place_by_the_agent(self, call: procfs.Call) -> object:
        processes = self._look().processes[:1]
        if any(process.incomplete for process in processes):
            return None
        threads = [thread for process in processes for thread in process.threads[:1]]
        if not threads or not threads[0].frames:
            return call.name, call.stack_pointer
        tasks = threads[0].wait.tasks if threads[0].wait else ()
        return _place(_main_task(tasks, threads[0].frames).frames if tasks else threads[0].frames)


def _main_task(tasks: tuple[Task, ...], stack: Stack) -> Task:
    """The one whose function the thread's own line names, as `run(main())` does, or else the loop's oldest."""
    named = re.findall(r"\w+", next((frame.source for frame in stack if frame.origin == "user"), ""))

    def rank(task: Task) -> tuple[bool, float]:
        own = [frame.function for frame in task.frames if frame.origin == "user"]
        number = re.fullmatch(r"Task-(\d+)", task.name)
        return not (own and own[-1] in named), int(number[1]) if number else math.inf

    return min(tasks, key=rank)


def _only_others_end(call: procfs.Call | None) -> bool:
    return call is not None and not calls.is_timed(call)


def _place(stack: Stack) -> object:
    """All of a polling loop is one place. A `for` loop with no early way out is working through something."""
    own = [frame for frame in stack if frame.origin == "user"] or list(stack)
    lines = [(frame.file, frame.line) for frame in own]
    for index, frame in enumerate(own):
        if loop := frames.loop_around(frame):
            return ((frame.file, loop.line), *lines[index + 1 :]) if loop.may_be_polling else None
    return tuple(lines)
