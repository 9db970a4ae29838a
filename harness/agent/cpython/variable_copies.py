"""The copy of a frame's variables that CPython makes for a trace function, and writes back when that returns."""

from __future__ import annotations

from . import native, versions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

# Reading `f_locals` sets a flag in the frame.
_FLAG = object.__basicsize__ + 30  # behind three pointers, the line, and the two flags for tracing


def is_copied(frame: FrameType) -> bool:
    """For a frame whose trace function is running, before 3.12."""
    if versions.TRACING_ALWAYS_COPIES_LOCALS or not native.IS_AVAILABLE:
        return True
    return bool(native.ctypes.c_bool.from_address(id(frame) + _FLAG).value)
