"""Read a frame's variables and its value stack from its memory."""

from __future__ import annotations

import sys
from types import FrameType

from . import native, versions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, Mapping

_WORD = 8
_TAGS = 3  # the low bits of a reference, since 3.14. With both, it is a number.
_OPTIMIZED = 1  # the flag of a function's code
# Where the frame object is the frame itself: the words of its block stack, which lie in front of the variables, and the
# offsets at which it notes the extent of its value stack for a tracer.
_BLOCK_STACK = 31
_BOTTOM, _TOP, _DEPTH = 8 * _WORD, 9 * _WORD, 10 * _WORD


class Missing:
    """An empty place."""


def _view(frame: FrameType, kind: Any) -> Any:
    """An array over the frame. One read of it is atomic, even if the frame's thread is about to move it."""
    pointer = native.ctypes.POINTER(kind)
    if versions.FRAME_OBJECTS_ARE_PROXIES:
        return pointer.from_address(id(frame) + object.__basicsize__ + _WORD)
    return native.ctypes.cast(id(frame), pointer)


def _find_variables(marker: object = _view) -> int:
    """The place of a frame's first variable, in words; 0 where that is not known."""
    if not native.ctypes:
        return 0
    count = 16 if versions.FRAME_OBJECTS_ARE_PROXIES else FrameType.__basicsize__ // _WORD
    addresses = [word & ~_TAGS for word in _view(sys._getframe(), native.ctypes.c_size_t)[:count]]
    return addresses.index(id(marker)) if id(marker) in addresses else 0


FIRST_VARIABLE = _find_variables()
# Without the GIL, another thread moves on while its frame is being read, and between the reading and a fork.
READABLE = bool(FIRST_VARIABLE) and not versions.IS_FREE_THREADED

if FIRST_VARIABLE:
    _word, _int, _object = (
        kind.from_address for kind in (native.ctypes.c_size_t, native.ctypes.c_int, native.ctypes.py_object)
    )


def variable_names(code: CodeType) -> list[str]:
    """In the order of their places. The value stack begins after them."""
    shares_a_place = code.co_varnames if versions.CELLS_SHARE_THE_PLACE_OF_ARGUMENTS else ()
    return [*code.co_varnames, *(name for name in code.co_cellvars if name not in shares_a_place), *code.co_freevars]


def variables(frame: FrameType) -> Mapping[str, Any]:
    """Of any frame. Unlike `f_locals`, this leaves no copy that would keep the values alive."""
    if not versions.FRAMES_KEEP_A_COPY_OF_LOCALS or not READABLE or not frame.f_code.co_flags & _OPTIMIZED:
        return frame.f_locals
    slots, found = _view(frame, native.ctypes.py_object), {}
    for place, name in enumerate(variable_names(frame.f_code), FIRST_VARIABLE):
        try:
            value = slots[place]
            found[name] = value.cell_contents if type(value).__name__ == "cell" else value
        except ValueError:  # it has no value
            pass
    return found


def _at(address: int) -> Any:
    word = _word(address).value
    if word <= _TAGS or word & _TAGS == _TAGS:
        return Missing
    return native.ctypes.cast(word & ~_TAGS, native.ctypes.py_object).value if word & _TAGS else _object(address).value


def _address_of_variables(frame: FrameType) -> int:
    start = _word(id(frame) + object.__basicsize__ + _WORD).value if versions.FRAME_OBJECTS_ARE_PROXIES else id(frame)
    return int(start + FIRST_VARIABLE * _WORD)


def variable(frame: FrameType, place: int) -> Any:
    """Of a frame that cannot move."""
    return _at(_address_of_variables(frame) + place * _WORD)


def operands(frame: FrameType, top: int, count: int) -> list[Any]:
    """The topmost values of a frame that this thread has stopped in, the last on top.

    `top` counts the places of its variables and its stack. A frame that notes its own top needs none.
    """
    if versions.FRAME_OBJECTS_ARE_PROXIES:
        end = _address_of_variables(frame) + top * _WORD
    else:
        bottom = _word(id(frame) + _BOTTOM).value
        if versions.FRAMES_NOTE_A_DEPTH:
            end = bottom + _int(id(frame) + _DEPTH).value * _WORD
        else:
            end = _word(id(frame) + _TOP).value
        count = min(count, (end - bottom) // _WORD)
    return [_at(address) for address in range(end - count * _WORD, end, _WORD)]


class Copy:
    """One frame at one moment, as addresses. It keeps nothing alive but the code."""

    def __init__(self, frame: FrameType) -> None:
        self.code, self.instruction = frame.f_code, frame.f_lasti
        self._bottom = len(variable_names(self.code))
        before = 0 if versions.HAS_EXCEPTION_TABLE else _BLOCK_STACK
        end = FIRST_VARIABLE + self._bottom + self.code.co_stacksize
        words = _view(frame, native.ctypes.c_size_t)[FIRST_VARIABLE - before : end] if READABLE else []
        self.block_stack = words[:before]
        # Those above the top of the value stack are left over from earlier.
        self.addresses = [word & ~_TAGS for word in words[before:]]

    @property
    def stack(self) -> list[int]:
        return self.addresses[self._bottom :]
