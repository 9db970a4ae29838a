"""Tell a call that is made for its effect from one that is made for its result."""

from __future__ import annotations

import dis
from functools import lru_cache

from .instructions import decode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

_ASSIGNING = ("STORE_ATTR", "STORE_SUBSCR", "DELETE_ATTR", "DELETE_SUBSCR", "BEFORE_WITH", "WITH_EXCEPT_START")
_AWAITING = ("SEND", "YIELD_FROM", "YIELD_VALUE")
_STAR_ARGUMENTS, _GENERATOR = 0x4, 0x20  # flags of a code object


def line_at(code: CodeType, offset: int) -> int:
    return next((line for start, line in list(dis.findlinestarts(code))[::-1] if start <= offset and line), 0)


def assigns_or_enters(code: CodeType, offset: int) -> bool:
    """Whether the instruction stores or deletes an attribute or an item, or begins a `with` block."""
    decoded = decode(code)
    index = decoded.index_at(offset)
    return decoded.steps[index].name in _ASSIGNING or decoded.steps[index - 1].name == "LOAD_SPECIAL"


def drops_the_result(code: CodeType, offset: int) -> bool:
    """Whether the call or the `await` at this offset is a statement by itself."""
    decoded = decode(code)
    index = decoded.index_at(offset)
    if decoded.steps[index].name not in _AWAITING:
        return decoded.steps[index + 1].name == "POP_TOP"
    while index and decoded.steps[index].name not in ("SEND", "YIELD_FROM"):
        index -= 1
    return bool(index) and decoded.steps[decoded.end_of_await(index)].name == "POP_TOP"


@lru_cache(maxsize=None)
def has_a_result(code: CodeType) -> bool:
    """Whether it may return something other than a constant that is None or a truth value."""
    if code.co_flags & _GENERATOR:
        return False
    steps = decode(code).steps
    for before, step in zip(steps, steps[1:]):
        is_plain = before.name == "LOAD_CONST" and type(before.value) in (type(None), bool)
        if step.name == "RETURN_VALUE" and not is_plain:
            return True
    return False


def is_a_wrapper(code: CodeType) -> bool:
    """Whether it looks like the inner function of a decorator, which passes on whatever it gets."""
    return bool(code.co_freevars and code.co_flags & _STAR_ARGUMENTS)
