"""Say for each site what its instruction does with which of the values on the stack. `touches.py` acts on that."""

from __future__ import annotations

import sys

from ...cpython import flow
from ..core.operations import LETS_GO, LOOPS, RETURNS
from .sites import instructions

TYPE_CHECKING = False
if TYPE_CHECKING:
    import dis
    from types import CodeType

    from .sites import Facts

# What an instruction does. Each is a method of `touches.Finder`.
NOTHING, ANYTHING = "nothing", "anything"
_BY_NAME = {
    name: (action, count)
    for action, count, names in [
        (NOTHING, 0, "DELETE_FAST MATCH_MAPPING MATCH_SEQUENCE"),
        ("attribute", 1, "LOAD_ATTR LOAD_METHOD LOAD_SUPER_ATTR IMPORT_FROM STORE_ATTR DELETE_ATTR"),
        ("named", 0, "LOAD_GLOBAL STORE_GLOBAL DELETE_GLOBAL LOAD_NAME STORE_NAME DELETE_NAME"),
        ("cell", 0, "LOAD_DEREF STORE_DEREF DELETE_DEREF"),
        ("item", 2, "BINARY_SUBSCR STORE_SUBSCR DELETE_SUBSCR"),
        ("item", 3, "BINARY_SLICE STORE_SLICE"),
        ("enter", 1, "SETUP_WITH BEFORE_WITH"),
        ("leave", 7, "WITH_CLEANUP_START WITH_EXCEPT_START"),
        ("advance", 1, "FOR_ITER"),
        ("measure", 1, "TO_BOOL UNARY_NOT GET_LEN"),
        ("glance", 1, "GET_ITER UNPACK_SEQUENCE UNPACK_EX LIST_EXTEND DICT_MERGE"),
        ("operate", 1, "SET_UPDATE DICT_UPDATE FORMAT_SIMPLE CONVERT_VALUE UNARY_NEGATIVE UNARY_POSITIVE UNARY_INVERT"),
        ("operate", 2, "COMPARE_OP FORMAT_WITH_SPEC"),
    ]
    for name in names.split()
}


def _action(step: dis.Instruction) -> tuple[str, int]:
    name, argument = step.opname, step.arg or 0
    if name == "CONTAINS_OP" or (name == "COMPARE_OP" and step.argval in ("in", "not in")):
        return "contains", 2
    if name == "WITH_EXCEPT_START" and sys.version_info >= (3, 11):
        return "leave", 5 if sys.version_info >= (3, 14) else 4
    if name in _BY_NAME:
        return _BY_NAME[name]
    if name.endswith(("IF_TRUE", "IF_FALSE", "_OR_POP")):
        return "measure", 1
    if name.startswith(("BINARY_", "INPLACE_")):
        in_place = name.startswith("INPLACE_") or step.argrepr.endswith("=")
        return "item" if step.argrepr == "[]" else "update" if in_place else "operate", 2
    if name == "RAISE_VARARGS":
        return "raising", argument
    if name == "FORMAT_VALUE":
        return "operate", 1 + bool(argument & 4)
    if name.startswith("BUILD_") and "_UNPACK" in name:
        return "glance", argument
    if name == "CALL_FUNCTION_EX":
        return "spread", 4 if sys.version_info >= (3, 14) else 2 + (argument & 1) + (sys.version_info >= (3, 11))
    extra = {"CALL_FUNCTION": 1, "CALL_FUNCTION_KW": 2, "CALL_METHOD": 2, "CALL": 2, "CALL_KW": 3}.get(name)
    return (ANYTHING, 0) if extra is None else ("call", argument + extra)


def describe(code: CodeType, facts: Facts) -> Facts:
    """Add the two last arguments of each site: `instruction` and `subject_at`.

    The first has the action, how many values it takes, where the stack ends, the opcode's name, and its argument.
    """
    steps, described = {first.offset: step for first, step, _ in instructions(code)}, []
    depths = flow.of(code).depths if sys.version_info >= (3, 11) else {}
    variables = len({*code.co_varnames, *code.co_cellvars}) + len(code.co_freevars)
    for fact in facts:
        step, (values, places) = steps[fact[0]], fact[5:] or (0, ())
        is_idle = fact[2] in (LETS_GO, RETURNS) or (fact[2] == LOOPS and "IF_" not in step.opname)
        action, count = (NOTHING, 0) if is_idle else _action(step)
        depth = depths.get(step.offset, -1)
        if step.opname == "CALL" and sys.version_info < (3, 12):
            depth += step.arg or 0
        if sys.version_info >= (3, 11) and not max(count, values) <= depth <= code.co_stacksize:
            action, count, values = ANYTHING, 0, 0
        argument = step.argval if type(step.argval) is str else ""
        if action == "cell":
            argument = step.arg + code.co_nlocals * (sys.version_info < (3, 11))  # type: ignore[operator,assignment]
        subject_at = (variables + depth, values, places) if values or places else None
        described.append((*fact[:5], (action, count, variables + depth, step.opname, argument), subject_at))
    return described
