"""The depth of a frame's value stack, and the values on that of a frame which this thread has stopped in."""

from __future__ import annotations

import dis
import sys

from .. import native
from .with_blocks import FIRST_VARIABLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any, Sequence

_ENDS = ("RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE", "JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_ABSOLUTE")
_SUSPENDS = 0x2A0  # the flags of generators and coroutines
_WORD, _TAGS = 8, 3  # since 3.14 a reference has tags in its low bits, and with both it is a number
_BOTTOM, _TOP, _DEPTH = 8 * _WORD, 9 * _WORD, 10 * _WORD  # in a frame before 3.11, which notes them for tracing

if FIRST_VARIABLE:
    _word, _int, _object = (
        kind.from_address for kind in (native.ctypes.c_size_t, native.ctypes.c_int, native.ctypes.py_object)
    )


def depths(code: CodeType, steps: Sequence[dis.Instruction]) -> dict[int, int]:
    """Before each instruction, by its offset. In 3.11 a call counts its arguments as gone one instruction early."""
    places, found = {step.offset: at for at, step in enumerate(steps)}, {}
    work = [(0, int(bool(code.co_flags & _SUSPENDS) and sys.version_info < (3, 13)))]  # it is sent a value first
    for entry in getattr(dis.Bytecode(code), "exception_entries", ()):
        work.append((places[entry.target], entry.depth + entry.lasti + 1))
    for at, depth in work:
        if at < len(steps) and steps[at].offset not in found:
            step = steps[at]
            found[step.offset] = depth
            if step.opcode in dis.hasjrel or step.opcode in dis.hasjabs:
                work.append((places[step.argval], depth + dis.stack_effect(step.opcode, step.arg, jump=True)))
            if not step.opname.startswith(_ENDS):
                work.append((at + 1, depth + dis.stack_effect(step.opcode, step.arg, jump=False)))
    return found


class Missing:
    """An empty place on the stack."""


def _at(address: int) -> Any:
    word = _word(address).value
    if word <= _TAGS or word & _TAGS == _TAGS:
        return Missing
    return native.ctypes.cast(word & ~_TAGS, native.ctypes.py_object).value if word & _TAGS else _object(address).value


def _variables(frame: FrameType) -> int:
    start = _word(id(frame) + object.__basicsize__ + _WORD).value if sys.version_info >= (3, 11) else id(frame)
    return int(start + FIRST_VARIABLE * _WORD)


def variable(frame: FrameType, place: int) -> Any:
    return _at(_variables(frame) + place * _WORD)


def operands(frame: FrameType, top: int, count: int) -> list[Any]:
    """The topmost values, the last on top. Since 3.11, `top` must count the frame's variables and its stack."""
    if sys.version_info >= (3, 11):
        end = _variables(frame) + top * _WORD
    else:
        bottom = _word(id(frame) + _BOTTOM).value
        end = (
            _word(id(frame) + _TOP).value
            if sys.version_info < (3, 10)
            else bottom + _int(id(frame) + _DEPTH).value * _WORD
        )
        count = min(count, (end - bottom) // _WORD)
    return [_at(address) for address in range(end - count * _WORD, end, _WORD)]
