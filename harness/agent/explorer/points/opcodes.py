"""Decide from its opcode whether an instruction may touch something shared.

`sites.py` finds the sites that it can give a good key. This adds all the others, so that a thread touches at most one
shared thing between two switch points. An instruction is a site unless a rule here says why it need not be, and so an
opcode of a future version is one too.
"""

from __future__ import annotations

import dis

from ..core.operations import CALLS, LEAVES, LOOPS, READS, WHILE_LAP
from .sites import instructions, words

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

    from .sites import Facts


# They leave a constant, a truth value or a new object on the stack, which no other thread can change.
_MAKE_PRIVATE = words("""
    LOAD_CONST LOAD_SMALL_INT LOAD_COMMON_CONSTANT IS_OP CHECK_EXC_MATCH BUILD_LIST BUILD_TUPLE BUILD_SET BUILD_MAP
    BUILD_CONST_KEY_MAP BUILD_SLICE BUILD_STRING BUILD_TEMPLATE BUILD_INTERPOLATION LIST_TO_TUPLE
""")
# They work on the frame alone: its stack, variables and blocks, and objects that it is still building.
PRIVATE = _MAKE_PRIVATE | words("""
    NOP CACHE RESERVED RESUME EXTENDED_ARG NOT_TAKEN ENTER_EXECUTOR INTERPRETER_EXIT GEN_START EXIT_INIT_CHECK
    POP_TOP POP_ITER PUSH_NULL COPY SWAP DUP_TOP DUP_TOP_TWO ROT_TWO ROT_THREE ROT_FOUR ROT_N END_FOR END_SEND
    LOAD_FAST LOAD_FAST_CHECK LOAD_FAST_AND_CLEAR LOAD_FAST_BORROW LOAD_FAST_LOAD_FAST LOAD_FAST_BORROW_LOAD_FAST_BORROW
    STORE_FAST STORE_FAST_LOAD_FAST STORE_FAST_STORE_FAST LOAD_CLOSURE MAKE_CELL COPY_FREE_VARS LOAD_LOCALS
    LOAD_ASSERTION_ERROR LOAD_BUILD_CLASS LOAD_SPECIAL SETUP_ANNOTATIONS MAKE_FUNCTION SET_FUNCTION_ATTRIBUTE
    LIST_APPEND SET_ADD MAP_ADD KW_NAMES PRECALL
    JUMP_FORWARD JUMP_ABSOLUTE JUMP_BACKWARD JUMP_BACKWARD_NO_INTERRUPT JUMP_IF_NOT_EXC_MATCH BREAK_LOOP
    CONTINUE_LOOP
    POP_JUMP_IF_NONE POP_JUMP_IF_NOT_NONE POP_JUMP_FORWARD_IF_NONE POP_JUMP_FORWARD_IF_NOT_NONE
    POP_JUMP_BACKWARD_IF_NONE POP_JUMP_BACKWARD_IF_NOT_NONE
    RETURN_VALUE RETURN_CONST RETURN_GENERATOR YIELD_VALUE ASYNC_GEN_WRAP CLEANUP_THROW END_ASYNC_FOR
    SETUP_LOOP SETUP_EXCEPT SETUP_FINALLY SETUP_ASYNC_WITH POP_BLOCK POP_EXCEPT POP_FINALLY BEGIN_FINALLY CALL_FINALLY
    END_FINALLY WITH_CLEANUP_FINISH PUSH_EXC_INFO RERAISE CHECK_EG_MATCH PREP_RERAISE_STAR
""")
_READ_A_NAME = words("""
    LOAD_ATTR LOAD_METHOD LOAD_SUPER_ATTR LOAD_GLOBAL LOAD_NAME LOAD_DEREF LOAD_CLASSDEREF LOAD_FROM_DICT_OR_DEREF
    LOAD_FROM_DICT_OR_GLOBALS IMPORT_FROM
""")
_GIVE_A_TRUTH_VALUE = words("TO_BOOL UNARY_NOT COMPARE_OP CONTAINS_OP MATCH_MAPPING MATCH_SEQUENCE")
# They look into the value on top of the stack, and into nothing else.
_LOOK_INTO_THE_TOP = words("""
    TO_BOOL UNARY_NOT GET_ITER UNPACK_SEQUENCE UNPACK_EX LIST_EXTEND SET_UPDATE DICT_UPDATE DICT_MERGE
    POP_JUMP_IF_TRUE POP_JUMP_IF_FALSE POP_JUMP_FORWARD_IF_TRUE POP_JUMP_FORWARD_IF_FALSE POP_JUMP_BACKWARD_IF_TRUE
    POP_JUMP_BACKWARD_IF_FALSE JUMP_IF_TRUE_OR_POP JUMP_IF_FALSE_OR_POP
""")


def _is_arithmetic(step: dis.Instruction, right: dis.Instruction, left: dis.Instruction) -> bool:
    """An operator with a number on its right. `minor_sites.py` makes it a site where the left is no number."""
    family, kind = step.opname.partition("_")[0], type(right.argval)
    if right.opname not in ("LOAD_CONST", "LOAD_SMALL_INT"):
        return False
    if family == "COMPARE":
        return kind in (int, float, bool, str, type(None))
    repeats = step.opname.endswith("MULTIPLY") or step.argrepr in ("*", "*=")  # as a list can
    in_place = family == "INPLACE" or step.argrepr.endswith("=")  # an array in a local variable changes
    return (
        family in ("BINARY", "INPLACE")
        and kind in (int, float)
        and not (repeats or (in_place and "FAST" in left.opname))
    )


def _is_private(step: dis.Instruction, before: dis.Instruction, earlier: dis.Instruction, jumped_to: bool) -> bool:
    if step.opname in PRIVATE or (step.opname == "COMPARE_OP" and step.argval in ("is", "is not", "exception match")):
        return True
    if jumped_to:  # its operands may come from anywhere
        return False
    if step.opname in _LOOK_INTO_THE_TOP:
        return before.opname in _MAKE_PRIVATE or before.opname in _GIVE_A_TRUTH_VALUE
    return _is_arithmetic(step, before, earlier)


def _ends_a_with(step: dis.Instruction, passed: list[dis.Instruction]) -> bool:
    """Since 3.9 that is a call like any other, with three times None."""
    if not step.opname.startswith("CALL"):
        return step.opname.startswith("WITH_")
    arguments = [one for one in passed[-4:] if one.opname != "PRECALL"][-3:]
    return all(one.opname in ("LOAD_CONST", "DUP_TOP") and one.argval is None for one in arguments)


def complete(code: CodeType, known: Facts) -> Facts:
    facts, steps = {fact[0]: fact for fact in known}, list(instructions(code))
    for_loops = {fact[0] for fact in known if fact[3] and fact[2] != LOOPS}
    passed = [steps[0][0]] * 2
    for first, step, line in steps:
        at = first.offset
        if step.opname not in PRIVATE and _ends_a_with(step, passed):
            facts[at] = at, "", LEAVES, 0, line
        elif step.opname == "CONTINUE_LOOP" and step.argval not in for_loops:  # 3.7's, inside a `try` or a `with`
            facts[at] = at, "", LOOPS, WHILE_LAP, line
        elif step.opname in _READ_A_NAME:
            facts.setdefault(at, (at, step.argval, READS, 0, line))
        elif not _is_private(step, passed[-1], passed[-2], first.is_jump_target):
            facts.setdefault(at, (at, "", CALLS, 0, line))
        passed.append(step)
    return list(facts.values())
