"""Answer the harness's question: are all these threads heartbeats, or event loops in which only heartbeats run?"""

from __future__ import annotations

import gc
import sys
import threading
from types import FunctionType

from .. import loops
from ..cpython import collector, native, thread_hooks
from ..cpython.held_frames import HeldFrame
from ..frames import naming, stacks
from ..hooks import locks, threads
from ..originals import Real
from ..wire.liveness import Liveness, NotUnderstood, Question
from . import machine
from .heap import Heap
from .heartbeats import Candidate
from .unpatched import Libraries
from .values import has_type

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Iterator

_LONGEST_HOLD = 0.08  # seconds for which other threads are kept from the GIL
_LIBRARY_FRAMES = 20  # that a wait may need above its caller
_LEVELS_PER_FRAME = 5  # native calls between two frames may count towards the recursion limit too
# Generous bounds on the objects that exist at once: those of the loops, and those of each heartbeat's wait.
_OBJECTS_OF_LOOPS, _OBJECTS_OF_A_WAIT = 150, 30
_MOST_HEARTBEATS = 64


def answer(question: Question, handler: CodeType) -> Liveness:
    usual = Real.get_switch_interval()
    Real.set_switch_interval(_LONGEST_HOLD)
    pinned = Real.get_switch_interval()
    Real.sleep(0)  # a thread that already waits for the GIL would not wait so long
    try:
        return _answer_with_the_gil(question, handler)
    finally:
        if Real.get_switch_interval() == pinned:
            Real.set_switch_interval(usual + 1e-7)  # it is rounded down to microseconds


def _answer_with_the_gil(question: Question, handler: CodeType) -> Liveness:
    before, moved = native.times_asleep(), Liveness(until=question.until, doubt="a thread has run", is_passing=True)
    frames = stacks.of_threads(handler)
    idents = {record.tid: ident for ident, record in threads.by_ident.items() if not record.ended_at}
    # What a thread did since the harness saw the others asleep may have woken one. A loop's own state shows that.
    for tid, spent in question.running.items():
        if idents.get(tid) != Real.get_ident() and native.processor_time(tid) != spent:
            return moved
    try:
        _require_heartbeats({tid: idents.get(tid, 0) for tid in question.running}, frames)
    except NotUnderstood as error:
        return Liveness(until=question.until, doubt=str(error))
    return Liveness(until=question.until) if native.times_asleep() == before else moved


def _require_heartbeats(idents: dict[int, int], frames: dict[int, list[FrameType]]) -> None:
    """`idents` are those of the running threads, by id."""
    _require_no_hooks(max(len(frames.get(ident, ())) for ident in idents.values()))
    candidates = [one for tid, ident in idents.items() for one in _candidates(ident, tid, frames)]
    if len(candidates) > _MOST_HEARTBEATS:
        raise NotUnderstood("too many threads or tasks run")
    heap, changes = Heap(_parts_of_loops()), -1
    while changes != heap.changes:
        changes = heap.changes
        for candidate in candidates:
            candidate.require_heartbeat(heap)
    if not collector.stay_idle_for(_OBJECTS_OF_LOOPS + _OBJECTS_OF_A_WAIT * len(candidates)):
        raise NotUnderstood("the garbage collector may run, and with it any finalizer")


def _parts_of_loops() -> Iterator[object]:
    for record in threads.by_ident.values():
        loop = record.loop() if record.loop else None
        if loop is not None:
            yield from (*gc.get_referents(loop), *naming.attributes(loop).values())


def _require_no_hooks(deepest: int) -> None:
    if locks.audit_hooks or thread_hooks.any_is_set():
        raise NotUnderstood("a hook for tracing, profiling or auditing is set")
    if (deepest + machine.DEEPEST_CALL + _LIBRARY_FRAMES) * _LEVELS_PER_FRAME > sys.getrecursionlimit():
        raise NotUnderstood("a thread is near the recursion limit")


def _candidates(ident: int, tid: int, frames: dict[int, list[FrameType]]) -> Iterator[Candidate]:
    if not frames.get(ident):
        raise NotUnderstood("a thread without Python frames runs")
    record, is_main = threads.by_ident[ident], tid == Real.getpid()
    loop = loops.adapter_of(record.loop() if record.loop else None)
    if not is_main and _is_joined(ident, frames):
        raise NotUnderstood("the program waits for that thread, as a service does for its worker")
    if loop is None:
        if is_main or ident == Real.get_ident():
            raise NotUnderstood("the main thread runs, as that of a service does")
        yield Candidate(frames[ident][::-1], Libraries())
        return
    libraries = Libraries(loop.packages())
    own_frames = [frame for frame in frames[ident] if not stacks.is_ours(frame.f_code)]
    tasks = loop.tasks_with_timers(own_frames, is_main=is_main)
    for part in loop.machinery():
        if has_type(part, FunctionType, classmethod, type):
            libraries.require(part)
        else:
            libraries.require_object(part)
    for task_frames in tasks:
        yield Candidate(task_frames, libraries, loop)


def _is_joined(ident: int, frames: dict[int, list[FrameType]]) -> bool:
    thread = threading._active.get(ident)  # type: ignore[attr-defined]
    for frame in (frame for stack in frames.values() for frame in stack if frame.f_globals is vars(threading)):
        if frame.f_code.co_name == "join" and HeldFrame(frame).locals.get("self") is thread:
            return True
        if frame.f_code.co_name == "_shutdown" and thread is not None and not vars(thread).get("_daemonic"):
            return True
    return False
