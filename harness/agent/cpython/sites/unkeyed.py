"""The sites that `keyed.py` leaves out. With them, a thread touches at most one shared thing between two sites.

An instruction is a site unless a rule here says why it need not be, and so an opcode of a future version is one too.
"""

from __future__ import annotations

from .steps import CALLS, FOR_LAP, LEAVES, LOOPS, READS, WHILE_LAP, Found, Step, words

# They leave a constant, a truth value or a new object on the stack, which no other thread can change.
_MAKE_PRIVATE = words("""
    LOAD_CONST IS_OP CHECK_EXC_MATCH BUILD_LIST BUILD_TUPLE BUILD_SET BUILD_MAP BUILD_CONST_KEY_MAP BUILD_SLICE
    BUILD_STRING BUILD_TEMPLATE BUILD_INTERPOLATION LIST_TO_TUPLE
""")
# They work on the frame alone: its stack, variables and blocks, and objects that it is still building.
_PRIVATE = _MAKE_PRIVATE | words("""
    NOP CACHE RESERVED RESUME NOT_TAKEN ENTER_EXECUTOR INTERPRETER_EXIT GEN_START EXIT_INIT_CHECK
    POP_TOP POP_ITER PUSH_NULL COPY SWAP DUP_TOP_TWO ROT_THREE ROT_FOUR ROT_N END_FOR END_SEND
    LOAD_FAST LOAD_FAST_AND_CLEAR LOAD_FAST_LOAD_FAST LOAD_FAST_BORROW_LOAD_FAST_BORROW
    STORE_FAST STORE_FAST_LOAD_FAST STORE_FAST_STORE_FAST LOAD_CLOSURE MAKE_CELL COPY_FREE_VARS LOAD_LOCALS
    LOAD_BUILD_CLASS LOAD_SPECIAL SETUP_ANNOTATIONS MAKE_FUNCTION SET_FUNCTION_ATTRIBUTE
    LIST_APPEND SET_ADD MAP_ADD KW_NAMES PRECALL
    JUMP JUMP_IF_NOT_EXC_MATCH BREAK_LOOP POP_JUMP_IF_NONE POP_JUMP_IF_NOT_NONE
    RETURN_VALUE RETURN_CONST RETURN_GENERATOR YIELD_VALUE ASYNC_GEN_WRAP CLEANUP_THROW END_ASYNC_FOR
    SETUP_LOOP SETUP_EXCEPT SETUP_FINALLY SETUP_ASYNC_WITH POP_BLOCK POP_EXCEPT POP_FINALLY BEGIN_FINALLY CALL_FINALLY
    END_FINALLY WITH_CLEANUP_FINISH PUSH_EXC_INFO RERAISE CHECK_EG_MATCH PREP_RERAISE_STAR
""")
_READ_A_NAME = words("""
    LOAD_ATTR LOAD_SUPER_ATTR LOAD_GLOBAL LOAD_NAME LOAD_DEREF LOAD_CLASSDEREF LOAD_FROM_DICT_OR_DEREF
    LOAD_FROM_DICT_OR_GLOBALS IMPORT_FROM
""")
_GIVE_A_TRUTH_VALUE = words("TO_BOOL UNARY_NOT COMPARE_OP CONTAINS_OP MATCH_MAPPING MATCH_SEQUENCE")
# They look into the value on top of the stack, and into nothing else.
_LOOK_INTO_THE_TOP = words("""
    TO_BOOL UNARY_NOT GET_ITER UNPACK_SEQUENCE UNPACK_EX LIST_EXTEND SET_UPDATE DICT_UPDATE DICT_MERGE
    POP_JUMP_IF_TRUE POP_JUMP_IF_FALSE JUMP_IF_TRUE_OR_POP JUMP_IF_FALSE_OR_POP
""")


def _is_arithmetic(step: Step, left: Step, right: Step) -> bool:
    """Whether it is an operator with a constant on its right. `minor.py` covers the case that the left is an array."""
    if right.name != "LOAD_CONST":
        return False
    if step.name == "COMPARE_OP":
        return type(right.value) in (int, float, bool, str, type(None))
    if step.name != "BINARY_OP" or type(right.value) not in (int, float):
        return False
    may_repeat_a_list = step.value in ("*", "*=")
    may_change_a_local = step.value.endswith("=") and "FAST" in left.name
    return not (may_repeat_a_list or may_change_a_local)


def _is_private(step: Step, passed: list[Step]) -> bool:
    if step.name in _PRIVATE or (step.name == "COMPARE_OP" and step.value == "exception match"):
        return True
    if step.is_target:  # Its operands may come from anywhere.
        return False
    if step.name in _LOOK_INTO_THE_TOP:
        return passed[-1].name in _MAKE_PRIVATE or passed[-1].name in _GIVE_A_TRUTH_VALUE
    return _is_arithmetic(step, passed[-2], passed[-1])


def _ends_a_with(step: Step, passed: list[Step]) -> bool:
    """Since 3.9 that is a call like any other, with three times None."""
    if not step.name.startswith("CALL"):
        return step.name in ("WITH_CLEANUP_START", "WITH_EXCEPT_START")
    arguments = [one for one in passed[-4:] if one.name != "PRECALL"][-3:]
    return all(one.raw.opname == "DUP_TOP" or (one.name == "LOAD_CONST" and one.value is None) for one in arguments)


def add(steps: list[Step], found: dict[int, Found]) -> None:
    for_loops = {offset for offset, site in found.items() if site.lap == FOR_LAP}
    passed = [steps[0]] * 2
    for step in steps:
        if _ends_a_with(step, passed):
            found[step.offset] = Found(step, "", LEAVES)
        elif step.raw.opname == "CONTINUE_LOOP" and step.raw.argval not in for_loops:  # in a `try` or a `with` of 3.7
            found[step.offset] = Found(step, "", LOOPS, WHILE_LAP)
        elif step.name in _READ_A_NAME:
            found.setdefault(step.offset, Found(step, step.value, READS))
        elif not _is_private(step, passed):
            found.setdefault(step.offset, Found(step, "", CALLS))
        passed.append(step)
