"""The sites at which an instruction mostly works on its frame alone, and now and then does not.

It lets go of an object, whose death others may notice. Or it leaves a generator, which no other thread can run until
then. Or it is an operator with a constant, whose other operand may be an array.
"""

from __future__ import annotations

from collections import Counter

from .. import versions
from ..instructions import Decoded, decode
from .steps import COMPUTES, LETS_GO, RETURNS, Found, Step

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

# After these, another thread may find the frame's objects dead, or its generator free to run.
_LEAVE_THE_FRAME = {"RETURN_VALUE", "YIELD_VALUE", "RERAISE"}
# These drop an exception, with the frames of its traceback, or all that a block has on the stack.
_LEAVE_A_BLOCK = {"POP_EXCEPT", "END_FINALLY", "BREAK_LOOP"}
_POP = {
    "POP_TOP": 1,
    "POP_ITER": versions.PLACES_OF_AN_ITERATOR,
    "POP_JUMP_IF_NONE": 1,
    "POP_JUMP_IF_NOT_NONE": 1,
    "IS_OP": 2,
}
_STILL_HELD = {"LOAD_FAST", "LOAD_CONST"}
_HAS_STAR_ARGUMENTS = (0x4, 0x8)  # flags of a code object


def _bound_once(decoded: Decoded) -> set[str]:
    """The variables that hold nothing yet when they are stored to."""
    code, steps = decoded.code, decoded.steps
    if any(step.target is not None and step.target <= index for index, step in enumerate(steps)):
        return set()
    count = code.co_argcount + code.co_kwonlyargcount + sum(bool(code.co_flags & flag) for flag in _HAS_STAR_ARGUMENTS)
    stores = Counter(step.value for step in steps if step.name == "STORE_FAST")
    return {name for name, times in stores.items() if times == 1 and name not in code.co_varnames[:count]}


def _pops_only_copies(decoded: Decoded, index: int) -> bool:
    count = _POP[decoded.steps[index].name]
    run = decoded.steps[max(index - count, 0) : index + 1]
    return all(step.name in _STILL_HELD for step in run[:-1]) and not any(step.is_target for step in run[1:])


def _overwriting(step: Step, name: str, code: CodeType, earlier: Found | None) -> Found:
    """One instruction may store to two variables, and `earlier` is then the site of the first."""
    site = Found(step, "", LETS_GO)
    if name in code.co_varnames:
        site.variables = (*(earlier.variables if earlier else ()), code.co_varnames.index(name))
    return site


def add(code: CodeType, steps: list[Step], found: dict[int, Found]) -> None:
    decoded = decode(code)
    free = {step.raw.offset: step for step in steps if step.offset not in found}
    bound_once = _bound_once(decoded)
    for index, instruction in enumerate(decoded.steps):
        name, step = instruction.name, free.get(instruction.offset)
        if step is None:
            continue
        if name in _LEAVE_THE_FRAME:
            found[step.offset] = Found(step, "", RETURNS)
        elif name in _LEAVE_A_BLOCK:
            found[step.offset] = Found(step, "", LETS_GO)
        elif name in _POP and not _pops_only_copies(decoded, index):
            found[step.offset] = site = Found(step, "", LETS_GO)
            site.values = _POP[name]
        elif name == "STORE_FAST" and instruction.value not in bound_once:
            found[step.offset] = _overwriting(step, instruction.value, code, found.get(step.offset))
        elif name in ("BINARY_OP", "COMPARE_OP") and instruction.value != "exception match":
            found[step.offset] = site = Found(step, "", COMPUTES)
            site.values = 2
