"""What the instructions of a simple loop do, in words that hold for every version. Others have no entry here."""

from __future__ import annotations

from . import versions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .instructions import Instruction

# These take the instruction's own value.
_WITH_THEIR_VALUE = {
    "LOAD_CONST": "push",
    "LOAD_FAST": "load_local",
    "STORE_FAST": "store_local",
    "LOAD_GLOBAL": "load_global",
    "STORE_GLOBAL": "store_global",
    "LOAD_DEREF": "load_cell",
    "STORE_DEREF": "store_cell",
    "LOAD_ATTR": "load_attribute",
    "STORE_ATTR": "store_attribute",
    "BINARY_OP": "operate",
    "COMPARE_OP": "compare",
    "IS_OP": "test_identity",
    "CALL": "call",
}
_IDLE = ("SETUP_LOOP", "SETUP_EXCEPT", "SETUP_FINALLY", "POP_BLOCK", "GEN_START", "COPY_FREE_VARS")
_FIXED: dict[str, tuple[str, Any]] = {
    **dict.fromkeys(_IDLE, ("drop", 0)),
    "POP_TOP": ("drop", 1),
    "POP_EXCEPT": ("drop", 1 if versions.HAS_EXCEPTION_TABLE else 3),
    "PUSH_NULL": ("push_empty", None),
    "RETURN_GENERATOR": ("push", None),  # it goes on with the None that it is first sent
    # The new order of the topmost values, by their old places from the lowest.
    "DUP_TOP_TWO": ("rearrange", (0, 1, 0, 1)),
    "ROT_THREE": ("rearrange", (2, 0, 1)),
    "PUSH_EXC_INFO": ("rearrange", (0, 0)),  # the last exception goes below the new one, and is never used
    "STORE_SUBSCR": ("store_item", None),
    "TO_BOOL": ("test_truth", False),
    "UNARY_NOT": ("test_truth", True),
    "JUMP": ("jump", None),
    "POP_JUMP_IF_TRUE": ("jump_if_truth_is", True),
    "POP_JUMP_IF_FALSE": ("jump_if_truth_is", False),
    "POP_JUMP_IF_NONE": ("jump_if_none_is", True),
    "POP_JUMP_IF_NOT_NONE": ("jump_if_none_is", False),
    "FOR_ITER": ("advance", None),
    "BEFORE_WITH": ("enter", None),
    "LOAD_SPECIAL": ("load_method_of_with", None),
    "CHECK_EXC_MATCH": ("match_exception", True),  # whether it leaves the exception and the answer on the stack
    "JUMP_IF_NOT_EXC_MATCH": ("match_exception", False),
    "RETURN_VALUE": ("end", None),
}


def of(step: Instruction) -> tuple[str, Any] | None:
    """The operation's name, and its argument."""
    if not versions.HAS_FIXED_STACK_DEPTHS and step.raw.opname in ("SETUP_FINALLY", "CONTINUE_LOOP"):
        return None  # there, a `finally` block is run by the instruction that leaves it, unseen
    if step.name in _WITH_THEIR_VALUE:
        return _WITH_THEIR_VALUE[step.name], step.value
    if step.name == "COPY":
        return "rearrange", (*range(step.value), 0)
    if step.name == "SWAP":
        return "rearrange", (step.value - 1, *range(1, step.value - 1), 0)
    return _FIXED.get(step.name)
