"""What each instruction means to one who follows a function along one path. It is the same on every version.

Like the outline, this serves the diagnosis.
"""

from __future__ import annotations

from .expressions import CONSTANT, MIXED, OPERATION

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

    from .expressions import Expression, Outline

# The kinds of move. Those that need a value take `Outline.top`.
NEXT = "next"
TEST = "test"  # of the value's truth
NONE_TEST = "none test"  # of whether the value is None
MATCH = "match"  # an `except` clause tests the exception
CATCH = "catch"  # a bare `except` clause
ITEM = "item"  # it takes the next item
COLLECT = "collect"  # a comprehension adds the value to its list
YIELD = "yield"
RETURN = "return"
RAISE = "raise"
RAISE_AGAIN = "raise again"
END_OF_CLEANUP = "end of cleanup"  # it raises again if an exception has led here, and otherwise goes on
LEAVE_BLOCK = "leave block"  # a `with` block's manager is told of an exception, if there is one
DELETE_ITEM = "delete item"
ASYNC_ITEM = "async item"

_MOVES = {
    "JUMP_IF_NOT_EXC_MATCH": MATCH,
    "FOR_ITER": ITEM,
    "GET_ANEXT": ASYNC_ITEM,
    "LIST_APPEND": COLLECT,
    "YIELD_VALUE": YIELD,
    "RETURN_VALUE": RETURN,
    "RERAISE": RAISE_AGAIN,
    "END_FINALLY": END_OF_CLEANUP,
    "WITH_EXCEPT_START": LEAVE_BLOCK,
    "WITH_CLEANUP_START": LEAVE_BLOCK,
    "DELETE_SUBSCR": DELETE_ITEM,
}
_OPERATORS = {
    "UNARY_NOT": "not",
    "BUILD_STRING": "join",
    "FORMAT_SIMPLE": "format",
    "BUILD_TUPLE": ",",
    "BUILD_LIST": ",",
    "BUILD_SET": ",",
    "DICT_MERGE": "**",
}
_GENERATES = 0x220  # the flags of generators, asynchronous or not
_HAS_STAR, _HAS_TWO_STARS, _IS_COROUTINE = 0x04, 0x08, 0x80


def kind(outline: Outline, index: int) -> str:
    flow = outline.flow
    step, before = flow.steps[index], flow.steps[index - 1]
    if index in flow.in_await:
        return NEXT
    if step.name == "RAISE_VARARGS":
        return RAISE if step.raw.arg else RAISE_AGAIN
    if step.name == "POP_TOP" and (before.name == "PUSH_EXC_INFO" or flow.is_handler(index)):
        return CATCH
    if not step.name.startswith("POP_JUMP_IF_") and not step.name.endswith("_OR_POP"):
        return _MOVES.get(step.name, NEXT)
    if before.name == "CHECK_EXC_MATCH" or (before.name == "COMPARE_OP" and before.value == "exception match"):
        return MATCH
    return NONE_TEST if step.name.endswith("_NONE") else TEST


def after_test(outline: Outline, index: int, *, holds: bool) -> int:
    """Where a TEST, a NONE_TEST or a MATCH goes on."""
    step = outline.flow.steps[index]
    jumps_if_it_holds = "_TRUE" in step.name or step.name.endswith("IF_NONE")
    return step.target if step.target is not None and holds == jumps_if_it_holds else index + 1


def after(outline: Outline, index: int) -> int:
    """Where any other move goes on. A jump out of a `try` block passes its `finally` block by before 3.9."""
    step = outline.flow.steps[index]
    if step.name == "BREAK_LOOP":
        loops = [one for one in outline.flow.steps[:index] if one.name == "SETUP_LOOP" and one.value > step.offset]
        return outline.flow.at_offset(loops[-1].value)
    is_jump = step.name == "JUMP" and index not in outline.flow.in_await
    return step.target if is_jump and step.target is not None else index + 1


def caught_classes(outline: Outline, index: int) -> Expression:
    """Of a MATCH."""
    top = outline.top[index]
    return top if outline.flow.steps[index].name == "JUMP_IF_NOT_EXC_MATCH" else top.parts[-1]


def manager(outline: Outline, index: int) -> Expression | None:
    """Of a LEAVE_BLOCK: what its `with` statement was given."""
    guarded = [at for at in range(index) if outline.flow.handler(at) in (index, index - 1)]
    entries = [call for call in outline.calls if call.method in ("__enter__", "__aenter__")]
    entries = [call for call in entries if guarded and call.index < guarded[0]]
    return entries[-1].receiver if entries else None


def after_block(outline: Outline, index: int, *, swallowed: bool) -> int:
    """Where a LEAVE_BLOCK goes on. Before 3.9 that is the END_OF_CLEANUP either way."""
    steps = outline.flow.steps
    if steps[index].name != "WITH_EXCEPT_START":
        return index + 1
    test = next(at for at in range(index, len(steps)) if steps[at].name == "POP_JUMP_IF_TRUE")
    return after_test(outline, test, holds=swallowed)


def operator(outline: Outline, expression: Expression) -> str:
    """Its sign as Python writes it; `,` for a tuple, list or set, `format` and `join` for an f-string.

    `**` passes a dictionary on as keywords. It is empty for anything else.
    """
    if expression.index < 0:
        return ""
    step = outline.flow.steps[expression.index]
    if step.name == "IS_OP":
        return "is not" if step.value else "is"
    if step.name == "CONTAINS_OP":
        return "not in" if step.value else "in"
    if step.name == "FORMAT_VALUE" and not step.raw.arg:
        return "format"
    if step.name == "BUILD_SET" and not expression.parts:  # a comprehension's, which is not followed
        return ""
    if step.name == "BINARY_OP" and step.value == "**":
        return ""
    return str(step.value) if expression.kind == OPERATION else _OPERATORS.get(step.name, "")


def function_made(outline: Outline, expression: Expression) -> CodeType | None:
    """The code of the lambda, the comprehension or the inner function that this expression makes."""
    name = outline.flow.steps[expression.index].name if expression.kind == MIXED and expression.index >= 0 else ""
    if name not in ("MAKE_FUNCTION", "SET_FUNCTION_ATTRIBUTE"):
        return None
    codes = [one for one in expression.walk() if one.kind == CONSTANT and type(one.name) is type(outline.code)]
    return max(codes, key=lambda one: one.index).name if codes else None


def deletes_items(outline: Outline) -> bool:
    return any(step.name == "DELETE_SUBSCR" for step in outline.flow.steps)


def deletes(outline: Outline, name: str) -> bool:
    """An attribute or a global of this name."""
    return any(step.name in ("DELETE_ATTR", "DELETE_GLOBAL") and step.value == name for step in outline.flow.steps)


def names_the_exception(outline: Outline, index: int) -> bool:
    """Whether this store is that of `except ... as name`."""
    index -= 1
    while outline.flow.steps[index].name == "POP_TOP":
        index -= 1
    return kind(outline, index) == MATCH


def place_in_unpacking(outline: Outline, target: Expression, stored: Expression) -> int | None:
    """Which item a store gets, if it is one of `first, second = pair`."""
    if stored.index < 0 or outline.flow.steps[stored.index].name != "UNPACK_SEQUENCE":
        return None
    targets = [one for one, value in outline.stores if value is stored]
    return targets.index(target) if len(targets) == outline.flow.steps[stored.index].value else None


def collectors(code: CodeType) -> tuple[str, str]:
    """The names of its `*` and `**` parameters, each empty if it has none."""
    names = iter(code.co_varnames[code.co_argcount + code.co_kwonlyargcount :])
    return next(names) if code.co_flags & _HAS_STAR else "", next(names) if code.co_flags & _HAS_TWO_STARS else ""


def spreads(outline: Outline, call: Expression) -> bool:
    """Whether it passes `*` or `**`, so that its arguments are not what they seem."""
    return outline.flow.steps[call.index].name == "CALL_FUNCTION_EX"


def runs_at_once(outline: Outline, call: Expression, callee: CodeType) -> bool:
    """Whether the call runs the function's body, and does not only make a generator or a coroutine."""
    if callee.co_flags & _IS_COROUTINE:
        return outline.flow.steps[call.index + 1].name == "GET_AWAITABLE"
    return not callee.co_flags & _GENERATES
