"""Run the program's own trace function, the guest, beside the explorer's. A thread has room for only one."""

from __future__ import annotations

import sys
from _thread import _local, get_ident

from ..frames import stacks
from .tasks import controlled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

__tracebackhide__ = True

set_trace, get_trace = sys.settrace, sys.gettrace


class _Slot(_local):
    ours: Any = None  # what the explorer has set on this thread, for as long as it traces here
    guest: Any = None


slot = _Slot()


def _call(guest: Any, frame: FrameType, event: str, argument: object) -> Any:
    """A guest has no switch points of its own."""
    me = controlled.get(get_ident())
    if me is not None:
        me.quiet += 1
    try:
        return guest(frame, event, argument)
    finally:
        if me is not None:
            me.quiet = max(me.quiet - 1, 0)
        found = get_trace()
        if slot.ours is not None and found is not slot.ours:  # coverage's tracer sets itself from native code
            slot.guest = found
            set_trace(slot.ours)


class Pair:
    """The trace function of a frame that the guest traces too."""

    def __init__(self, ours: Any, guest: Any) -> None:
        self.ours, self.guest = ours, guest

    def __call__(self, frame: FrameType, event: str, argument: object) -> None:
        if event != "opcode" and slot.guest is not None:
            self.guest = _call(self.guest, frame, event, argument) or self.guest
            frame.f_trace = self if slot.ours is not None else self.guest
        if self.ours is not None:
            self.ours(frame, event, argument)


def pair(ours: Any, guest: Any, frame: FrameType) -> Any:
    if guest is None:
        return ours
    frame.f_trace_lines = True
    return Pair(ours, guest)


def beside(on_call: Any) -> Any:
    """The explorer's function for new frames, with the guest's."""

    def on_call_of_both(frame: FrameType, event: str, argument: object) -> Any:
        if slot.guest is None or stacks.is_ours(frame.f_code):
            return on_call(frame, event, argument)
        guest = _call(slot.guest, frame, event, argument)
        frame.f_trace = None
        return pair(on_call(frame, event, argument), guest, frame)

    return on_call_of_both
