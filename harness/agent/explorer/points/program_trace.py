"""Run the program's own trace function beside the explorer's. A thread has room for only one."""

from __future__ import annotations

import sys
from _thread import _local, get_ident

from ...frames import stacks
from ..core.scheduler import controlled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

__tracebackhide__ = True

set_trace, get_trace = sys.settrace, sys.gettrace


class _Slot(_local):
    ours: Any = None  # what the explorer has set on this thread, for as long as it traces here
    theirs: Any = None


slot = _Slot()


def _call(theirs: Any, frame: FrameType, event: str, argument: object) -> Any:
    """The program's function has no switch points of its own."""
    me = controlled.get(get_ident())
    if me is not None:
        me.quiet += 1
    try:
        return theirs(frame, event, argument)
    finally:
        if me is not None:
            me.quiet = max(me.quiet - 1, 0)
        found = get_trace()
        if slot.ours is not None and found is not slot.ours:  # coverage's tracer sets itself from native code
            slot.theirs = found
            set_trace(slot.ours)


class Pair:
    """The trace function of a frame that the program traces too."""

    def __init__(self, ours: Any, theirs: Any) -> None:
        self.ours, self.theirs = ours, theirs

    def __call__(self, frame: FrameType, event: str, argument: object) -> None:
        if event != "opcode" and slot.theirs is not None:
            self.theirs = _call(self.theirs, frame, event, argument) or self.theirs
            frame.f_trace = self if slot.ours is not None else self.theirs
        if self.ours is not None:
            self.ours(frame, event, argument)


def pair(ours: Any, theirs: Any, frame: FrameType) -> Any:
    if theirs is None:
        return ours
    frame.f_trace_lines = True
    return Pair(ours, theirs)


def with_the_programs(on_call: Any) -> Any:
    """The explorer's function for new frames, with the program's."""

    def on_call_of_both(frame: FrameType, event: str, argument: object) -> Any:
        if slot.theirs is None or stacks.is_ours(frame.f_code):
            return on_call(frame, event, argument)
        theirs = _call(slot.theirs, frame, event, argument)
        frame.f_trace = None
        return pair(on_call(frame, event, argument), theirs, frame)

    return on_call_of_both
