"""Decide whether one thread or task is a heartbeat.

The machine starts a little before the place where it is. It must never leave that frame, and the wait that the thread
or task is really in must be one of those that the machine came to. All its future is then among the machine's paths.
"""

from __future__ import annotations

import gc
import itertools
import threading
from collections import deque
from types import FunctionType

from ..cpython import flow, held_frames, instructions
from ..cpython.held_frames import HeldFrame
from ..frames import stacks
from ..wire.liveness import NotUnderstood
from . import machine, values
from .callees import Callees
from .heap import Heap
from .machine import Activation, Call, Machine, State
from .unpatched import Libraries
from .values import COUNTER, EMPTY, OPAQUE, Exit, has_type

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Sequence

    from ..loops.adapter import Adapter

_LONGEST_CALL = 20  # instructions


class Candidate:
    """A thread's or a task's frames, outermost first. A thread has no `loop`."""

    def __init__(self, frames: Sequence[FrameType], libraries: Libraries, loop: Adapter | None = None) -> None:
        self._frames = [frame for frame in frames if not stacks.is_ours(frame.f_code)]
        self._libraries, self._loop = libraries, loop.loop if loop else None
        self._sleeps = set(map(id, loop.sleeps() if loop else ()))
        self._condition = _awaited_condition(self._frames[-1]) if self._frames else None

    def require_heartbeat(self, heap: Heap) -> None:
        reason = "it runs no code of the program"
        frames = self._frames
        own = [level for level, frame in enumerate(frames) if not self._libraries.have(frame.f_code)]
        for level in own[::-1][: machine.DEEPEST_CALL]:
            machine.require_readable(frames[level].f_code)
            frame = HeldFrame(frames[level])
            for start in _starts(frame):
                try:
                    return self._follow(level, frame, start, heap)
                except NotUnderstood as error:
                    reason = f"in {frame.code.co_name}: {error}"
        raise NotUnderstood(reason)

    def _follow(self, level: int, frame: HeldFrame, start: int, heap: Heap) -> None:
        follower = Machine(Callees(heap, self._libraries), heap, self._sleeps)
        if Activation(follower, frame).run(State(start, self._stack_of(frame), frame.locals)):
            raise NotUnderstood("the loop may end")
        if not any(self._is_in(calls, self._frames[level:]) for calls in follower.waits):
            raise NotUnderstood("it is in none of the waits of its loop")

    def _stack_of(self, frame: HeldFrame) -> list[Any]:
        return [_recognise(value, self._condition) for value in frame.settled_stack()]

    def _is_in(self, calls: Sequence[Call], frames: Sequence[FrameType]) -> bool:
        if len(frames) < len(calls) or not all(map(self._is_at, calls, frames)):
            return False
        wait, inside = calls[-1], frames[len(calls) :]
        if not has_type(wait.function, FunctionType):
            return not inside and HeldFrame(frames[-1]).last_argument_is_a_number(len(wait.state.stack))
        return bool(inside) and self._is_in_the_library(wait, inside)

    def _is_in_the_library(self, wait: Call, frames: Sequence[FrameType]) -> bool:
        code = frames[0].f_code
        if code is not wait.function.__code__ or not all(self._libraries.have(frame.f_code) for frame in frames):
            return False
        variables = HeldFrame(frames[0]).locals
        arguments = [variables.get(name) for name in code.co_varnames[: code.co_argcount] if name != "self"]
        if not all(values.kind_of(one) or one is self._loop for one in arguments):  # it may hold the last reference
            return False
        if self._sleeps:  # the loop has checked its timer
            return id(wait.function) in self._sleeps
        return variables.get("self") is wait.owner and self._condition is not None

    def _is_at(self, call: Call, live: FrameType) -> bool:
        scope, state = call.scope, call.state
        if live.f_code is not scope.code or live.f_globals is not scope.globals:
            return False
        frame, decoded = HeldFrame(live), instructions.decode(scope.code)
        if decoded.is_awaited(state.index):
            is_there = state.index < frame.index < decoded.end_of_await(state.index)
        else:
            is_there = frame.index == state.index and frame.is_calling(call.function, call.owner, len(state.stack))
        return (
            is_there
            and all(frame.cells.get(name) is cell for name, cell in scope.cells.items())
            and list(map(values.key, self._stack_of(frame))) == list(map(values.key, state.stack))
            and frame.locals.keys() == state.variables.keys()
            and all(values.includes(state.variables[name], value) for name, value in frame.locals.items())
        )


def _starts(frame: HeldFrame) -> list[int]:
    """Where the call that the frame is in may begin. Without fixed depths, each near instruction is worth a try."""
    steps, depths = instructions.decode(frame.code).steps, flow.of(frame.code).depths
    near = range(frame.index, max(frame.index - _LONGEST_CALL, -1), -1)
    if not depths:
        return list(near)
    return [index for index in near if depths.get(steps[index].offset) == frame.settled_depth()][:1]


def _recognise(value: Any, condition: object) -> Any:
    """Only of the Condition that it waits for is it sure that the thread has the lock when it leaves the block."""
    if condition is not None and held_frames.manager_of(value) is condition:
        return Exit(condition)
    if has_type(value, itertools.count):
        numbers = [part for part in gc.get_referents(value) if part is not itertools.count]
        return COUNTER if all(map(values.is_number, numbers)) else OPAQUE
    return EMPTY if value is held_frames.Empty else OPAQUE


def _awaited_condition(live: FrameType) -> Any:
    """Every wait but a sleep comes down to that of a Condition. None if the thread has been notified already."""
    if live.f_code is not getattr(threading.Condition.wait, "__code__", None):
        return None
    variables = HeldFrame(live).locals
    condition, waiter = variables.get("self"), variables.get("waiter")
    waiters = vars(condition).get("_waiters") if has_type(condition, threading.Condition) else None
    return condition if has_type(waiters, deque) and any(waiter is one for one in waiters or ()) else None
