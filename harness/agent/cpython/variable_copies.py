"""The copy of a frame's variables that CPython makes for a trace function, and writes back when that returns."""

from __future__ import annotations

import sys

from . import native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

# Since 3.11 it makes one only after somebody has read `f_locals`, which sets a flag in the frame.
ALWAYS_COPIES = sys.version_info < (3, 11)
_FLAG = object.__basicsize__ + 30  # behind three pointers, the line, and the two flags for tracing


def is_copied(frame: FrameType) -> bool:
    """For a frame whose trace function is running, before 3.12."""
    if ALWAYS_COPIES or not native.ctypes or sys.maxsize < 1 << 32:
        return True
    return bool(native.ctypes.c_bool.from_address(id(frame) + _FLAG).value)
