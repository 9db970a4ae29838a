"""The instructions at which a frame lets go of an object, which may then die."""

from __future__ import annotations

from collections import Counter

from ..wire.record import Record
from .instructions import Decoded, Instruction

OVERWRITE_A_VARIABLE = {"STORE_FAST", "DELETE_FAST", "STORE_DEREF", "DELETE_DEREF"}
# After these, another thread may find the frame's objects dead, or its generator free to run.
_LEAVE_THE_FRAME = {"RETURN_VALUE", "YIELD_VALUE", "RERAISE"}
# These drop an exception, with the frames of its traceback, or all that a block has on the stack.
_LEAVE_A_BLOCK = {"POP_EXCEPT", "END_FINALLY", "BREAK_LOOP"}
_POP = {"POP_TOP": 1, "POP_ITER": 1, "POP_JUMP_IF_NONE": 1, "POP_JUMP_IF_NOT_NONE": 1, "IS_OP": 2}
_STILL_HELD = {"LOAD_FAST", "LOAD_CONST"}
_HAS_STAR_ARGUMENTS = (0x4, 0x8)  # flags of a code object


class Release(Record):
    """With neither `values` nor `variables`, what it lets go of cannot be said in advance."""

    leaves_the_frame: bool = False
    values: int = 0  # so many from the top of the stack
    variables: tuple[int, ...] = ()  # by their places in the frame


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


def _overwritten(decoded: Decoded, store: Instruction, earlier: Release) -> Release:
    """One instruction may store to two variables."""
    names = decoded.code.co_varnames
    if store.value not in names:
        return Release()
    return Release(variables=(*earlier.variables, names.index(store.value)))


def releases(decoded: Decoded) -> dict[int, Release]:
    """By offset. Of the instructions that also do something else, such as a call or a store to an attribute, none."""
    found: dict[int, Release] = {}
    bound_once = _bound_once(decoded)
    for index, step in enumerate(decoded.steps):
        if step.name in _LEAVE_THE_FRAME or step.name in _LEAVE_A_BLOCK:
            found[step.offset] = Release(step.name in _LEAVE_THE_FRAME)
        elif step.name in _POP and not _pops_only_copies(decoded, index):
            found[step.offset] = Release(values=_POP[step.name])
        elif step.name == "STORE_FAST" and step.value not in bound_once:
            found[step.offset] = _overwritten(decoded, step, found.get(step.offset, Release()))
    return found


def operators(decoded: Decoded) -> set[int]:
    """The offsets of the operators and comparisons with two operands."""
    steps = [step for step in decoded.steps if step.name in ("BINARY_OP", "COMPARE_OP")]
    return {step.offset for step in steps if step.value != "exception match"}
