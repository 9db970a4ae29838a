"""Start from the threads and timers that run by themselves, and add those that they could wake, and so on."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import gc
import sys
import threading
from _contextvars import Context, ContextVar  # type: ignore[import-not-found,unused-ignore]

from .. import native
from ..frames import stacks, with_blocks
from ..hooks import threads
from ..originals import Real
from ..wire.liveness import Liveness, Question, Sleep
from . import implicit
from .loops import Loop, Tasks, is_loop
from .marking import Marker
from .sleepers import Sleepers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Callable, Sequence

_BATCH = 50  # objects between two looks at the clock and at the sleepers


def answer(question: Question, handler: CodeType) -> Liveness:
    """No other thread may run meanwhile, or an object could move from a place not yet seen to one already done."""
    doubt = Liveness(until=question.until, doubt=True)
    if any(_signal.getitimer(timer)[0] for timer in range(3)):
        return doubt
    if not native.ctypes or not (with_blocks.READABLE or len(sys._current_frames()) == 1):
        return doubt  # without the GIL, nothing holds the others still
    usual = sys.getswitchinterval()
    sys.setswitchinterval(question.seconds * 2)
    pinned = sys.getswitchinterval()
    Real.sleep(0)  # a thread that already waits for the GIL would not wait so long
    was_collecting, before, began = gc.isenabled(), native.times_asleep(), Real.monotonic()
    gc.disable()
    analysis = None
    try:
        analysis = _Analysis(question, handler)
        found = analysis.run()
        found = found if found.doubt or native.times_asleep() == before else doubt._replace(needs_time=True)
        return found._replace(seconds=Real.monotonic() - began)
    finally:
        if analysis:
            analysis.forget()
        if was_collecting:
            gc.enable()
        if sys.getswitchinterval() == pinned:
            sys.setswitchinterval(usual + 1e-7)  # it is rounded down to microseconds


class _Analysis:
    def __init__(self, question: Question, handler: CodeType) -> None:
        self._question, self._deadline = question, Real.monotonic() + question.seconds
        self._frames = stacks.of_threads(handler)
        self._tasks = Tasks()
        self._variables: list[ContextVar[object]] = []
        self._marker: Marker = Marker(self._visit_specially)
        self._live: set[int] = set()
        self._loops: dict[int, Loop] = {}
        self._sleepers = Sleepers(self._frames, self._marker, self._live)
        self._sleepers.loops = self._loops
        self._asleep: dict[int, Callable[[set[int]], bool]] = {}
        self._quiet: dict[tuple[Loop, int], Sequence[int] | None] = {}
        self._idents = {getattr(one, "_native_id", 0): ident for ident, one in threading._active.items()}  # type: ignore[attr-defined]
        self._idents.update({one.tid: ident for ident, one in threads.by_ident.items() if not one.ended_at})

    def forget(self) -> None:
        """Its parts refer to each other, and would keep the program's objects alive until a collection."""
        self._marker.objects.clear()
        vars(self._marker).clear()
        vars(self).clear()

    def _visit_specially(self, value: object) -> bool:
        if type(value) is ContextVar:  # nothing in Python refers to a thread's context
            self._variables.append(value)
        return type(value) is Context or self._tasks.visit(value, self._marker)

    def run(self) -> Liveness:
        question, dangers = self._question, self._marker.dangers
        main, doubt = self._idents.get(question.pid, 0), Liveness(until=question.until, doubt=True)
        known = {self._idents.get(tid) for tid in [*question.ignored, *(sleep.tid for sleep in question.threads)]}
        self._marker.add_all(implicit.callbacks())
        for sleep in question.threads:
            ident = self._idents.get(sleep.tid, 0)
            if ident in self._frames:
                self._add(ident, sleep, is_main=ident == main)
            elif sleep.handles is None:  # a native thread, which could do anything
                return doubt
        for ident in self._frames.keys() - known:
            self._wake(ident)
        while self._step():
            if dangers.unknown or (question.is_target and (main in self._live or dangers.exits)):
                return doubt
            if Real.monotonic() > self._deadline:
                return doubt._replace(needs_time=True)
        # A native thread has no code to read, but native code may wake it.
        others = [sleep.tid for sleep in question.threads if self._idents.get(sleep.tid) not in self._frames]
        awake = self._live | self._loops.keys()
        return Liveness(
            until=question.until,
            doubt=dangers.unknown,
            finishes=main in self._live or dangers.exits,
            running=[tid for tid, ident in self._idents.items() if ident in awake] + others * dangers.reaches_all,
            handles=list(self._sleepers.handles().intersection(range(-1, 1 << 16)) | self._addresses()),
            kills=dangers.kills,
            spared_tasks=bool(self._tasks.endless),
        )

    def _addresses(self) -> set[int]:
        return {handle for handle in self._sleepers.handles() if 0 < handle < 1 << 62 and handle % 4096 == 0}

    def _add(self, ident: int, sleep: Sleep, *, is_main: bool) -> None:
        marker, loop = self._marker, self._loop_of(ident) if sleep.polled is not None else None
        if loop is not None and loop.known and (loop.main is not None or not is_main):
            self._loops[ident] = loop
            self._quiet.update({(loop, number): handles for number, handles in (sleep.polled or {}).items()})
            marker.add_all(loop.due())
            self._asleep[ident] = lambda _: marker.has(loop.main) or marker.dangers.reaches_all or self._stops()
            return
        narrow = self._sleepers.condition(ident, sleep) if sleep.futex and sleep.handles is not None else None
        self._asleep[ident] = lambda reached: narrow() if narrow else self._sleepers.gets_at(sleep.handles, reached)

    def _stops(self) -> bool:
        return "stop" in self._marker.by_users or self._marker.dangers.leaves

    def _wake(self, ident: int) -> None:
        self._live.add(ident)
        self._marker.add_thread(self._frames[ident])
        loop = self._loop_of(ident)
        self._marker.add(loop.everything() if loop else None)

    def _loop_of(self, ident: int) -> Loop | None:
        record = threads.by_ident.get(ident)
        running = record.loop() if record and record.loop else None
        return Loop(running, self._frames[ident]) if is_loop(running) else None

    def _step(self) -> bool:
        """False once nothing changes. What is cheap comes first, since most programs that are asked are not hung."""
        marker, reached = self._marker, self._sleepers.handles()
        woken = [ident for ident, may_end in self._asleep.items() if may_end(reached)]
        for ident in woken:
            del self._asleep[ident]
            self._wake(ident)
        ready = [key for key, handles in self._quiet.items() if self._sleepers.gets_at(handles, reached)]
        for loop, number in ready:
            del self._quiet[loop, number]
            marker.add_all(loop.when_ready(number))
        if marker.work(_BATCH + len(self._asleep) + len(marker.objects) // 8) or woken or ready:
            return True
        if marker.dangers.fails and self._tasks.endless:
            marker.add(self._tasks.endless)
            self._tasks.endless = []
        elif marker.stacked:
            marker.add_stacked()
        elif self._variables:
            contexts = with_blocks.alive_of((Context,))
            marker.add_all(context.get(variable) for variable in self._variables for context in contexts)
            self._variables.clear()
        else:
            return False
        return True
