"""Read a frame's variables, and copy its memory, whatever its thread is doing."""

from __future__ import annotations

import sys
from types import FrameType

from .. import native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Mapping

_SEPARATE = sys.version_info >= (3, 11)  # a frame object only points to the interpreter's frame
_WORD = 8
_BLOCK_STACK = 31  # before 3.11, the words in front of the variables: the count, and 20 blocks of three ints
_OPTIMIZED = 1  # the flag of a function's code
_TAGS = 3  # the low bits of a reference, since 3.14


def _words(frame: FrameType, start: int, count: int) -> list[int]:
    """In one call each, so that the frame's thread cannot move it in between."""
    word = native.ctypes.c_size_t
    if _SEPARATE:
        pointer = native.ctypes.POINTER(word).from_address(id(frame) + object.__basicsize__ + _WORD)
        return pointer[start : start + count]  # type: ignore[no-any-return]
    return native.ctypes.cast(id(frame), native.ctypes.POINTER(word))[start : start + count]  # type: ignore[no-any-return]


def _find_variables(marker: object = _words) -> int:
    """The place of a frame's first variable, in words; 0 where that is not known."""
    known = sys.version_info < (3, 15) and sys.maxsize > 1 << 32 and sys.byteorder == "little"
    if not known or not native.ctypes:
        return 0
    words = _words(sys._getframe(), 0, 16 if _SEPARATE else FrameType.__basicsize__ // _WORD)
    addresses = [word & ~_TAGS for word in words]
    return addresses.index(id(marker)) if id(marker) in addresses else 0


FIRST_VARIABLE = _find_variables()
# Without the GIL, another thread moves on while its frame is being read, and between the reading and a fork.
READABLE = bool(FIRST_VARIABLE) and "t" not in sys.abiflags


def variables(frame: FrameType) -> Mapping[str, Any]:
    """Before 3.13, `f_locals` leaves a copy in the frame, which keeps the values alive after the program drops them."""
    code, found = frame.f_code, {}
    if sys.version_info >= (3, 13) or not READABLE or not code.co_flags & _OPTIMIZED:
        return frame.f_locals
    reference = native.ctypes.POINTER(native.ctypes.py_object)
    slots = reference.from_address(id(frame) + object.__basicsize__ + _WORD) if _SEPARATE else None
    slots = native.ctypes.cast(id(frame), reference) if slots is None else slots
    cells = [name for name in code.co_cellvars if not (_SEPARATE and name in code.co_varnames)]
    for place, name in enumerate([*code.co_varnames, *cells, *code.co_freevars], FIRST_VARIABLE):
        try:
            value = slots[place]
            found[name] = value.cell_contents if type(value).__name__ == "cell" else value
        except ValueError:  # it has no value
            pass
    return found


class Copy:
    """One frame at one moment. It keeps nothing alive but the code."""

    def __init__(self, frame: FrameType) -> None:
        code = self.code = frame.f_code
        self.instruction = frame.f_lasti
        own = len({*code.co_varnames, *code.co_cellvars}) if _SEPARATE else code.co_nlocals + len(code.co_cellvars)
        self._bottom = own + len(code.co_freevars)
        before = 0 if _SEPARATE else _BLOCK_STACK
        words = _words(frame, FIRST_VARIABLE - before, before + self._bottom + code.co_stacksize) if READABLE else []
        self.block_stack = words[:before]
        # Those above the top of the value stack are left over from earlier.
        self.addresses = [word & ~_TAGS for word in words[before:]]

    @property
    def stack(self) -> list[int]:
        return self.addresses[self._bottom :]
