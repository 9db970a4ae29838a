"""Find the *sites* of a function: the instructions at which a thread may touch something shared.

The explorer lets a switch fall at each of them. Every format of its replay files has added some, and a file can only be
followed with the sites by which it was written. So what `keyed.py` and `unkeyed.py` find must stay as it is.
"""

from __future__ import annotations

from .. import instructions
from . import actions, keyed, minor, steps, unkeyed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, Container, List, Tuple

    # As plain data, to be sent between processes: the offset, key, verb, lap and line of a `steps.Found`, the fields
    # of an `actions.Action`, and what `values.are_inert` needs.
    Sites = List[Tuple[int, str, str, int, int, Tuple[Any, ...], Any]]
    Identity = Tuple[str, int, str, bytes, Tuple[str, ...], Tuple[str, ...]]

_GENERATOR = 0x20  # the flag of its code
_PREFIXES = 2  # bytes; a jump to an instruction with a large argument goes to the prefix that widens it


def identity(code: CodeType) -> Identity:
    """It is equal for two code objects that have the same sites, and begins with the file, the line and the name."""
    kinds = tuple([type(constant).__name__ for constant in code.co_consts])
    return code.co_filename, code.co_firstlineno, code.co_name, code.co_code, code.co_names, kinds


def find(code: CodeType, variables: Container[str], *, with_unkeyed: bool = True, with_minor: bool = True) -> Sites:
    """`variables` are the globals of its module, which may hide a built-in name."""
    all_steps = steps.of(code)
    found = keyed.find(code, all_steps, variables)
    if with_unkeyed:
        unkeyed.add(all_steps, found)
    if with_minor:
        minor.add(code, all_steps, found)
    stack = actions.Stack(code)
    return [(at, one.key, one.verb, one.lap, one.step.line, *actions.describe(one, stack)) for at, one in found.items()]


def can_leave_a_for_loop(code: CodeType) -> bool:
    """Whether one has a `break` or a `return`, and so may be meant to run until something happens."""
    raws = instructions.decode(code).raw
    for loop in [raw for raw in raws if raw.opname == "FOR_ITER"]:
        for raw in [raw for raw in raws if loop.offset < raw.offset < loop.argval]:
            is_a_jump = instructions.is_jump(raw) and not raw.opname.startswith("SETUP_")
            if is_a_jump and not loop.offset - _PREFIXES <= raw.argval < loop.argval:
                return True
            if raw.opname in ("RETURN_VALUE", "RETURN_CONST", "BREAK_LOOP"):
                return True
    return False


def is_a_generator(code: CodeType) -> bool:
    return bool(code.co_flags & _GENERATOR)
