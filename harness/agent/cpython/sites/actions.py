"""Say what the instruction at a site does, and with which of the values on the stack, without naming an opcode."""

from __future__ import annotations

from ...wire.record import Record
from .. import flow, frame_memory, versions
from .steps import LETS_GO, LOOPS, RETURNS, Found, Step

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any


class Action(Record):
    kind: str  # The explorer's `Finder` has a method for each.
    operands: int  # how many values it takes from the stack
    top: int  # where the stack ends, counted in places from the frame's first variable
    writes: bool  # It stores or deletes an attribute, an item or a variable.
    name: str  # of that attribute or variable
    cell: int  # the place in the frame of the cell that it uses
    overwrites_a_variable: bool  # of its own frame


NOTHING, ANYTHING = "nothing", "anything"
_BY_NAME = {
    name: (kind, operands)
    for kind, operands, names in [
        (NOTHING, 0, "DELETE_FAST MATCH_MAPPING MATCH_SEQUENCE"),
        ("attribute", 1, "LOAD_ATTR LOAD_SUPER_ATTR IMPORT_FROM STORE_ATTR DELETE_ATTR"),
        ("global_variable", 0, "LOAD_GLOBAL STORE_GLOBAL DELETE_GLOBAL"),
        ("named_variable", 0, "LOAD_NAME STORE_NAME DELETE_NAME"),
        ("cell", 0, "LOAD_DEREF STORE_DEREF DELETE_DEREF"),
        ("item", 2, "STORE_SUBSCR DELETE_SUBSCR"),
        ("items", 3, "BINARY_SLICE STORE_SLICE"),
        ("contains", 2, "CONTAINS_OP"),
        ("enter", 1, "BEFORE_WITH"),
        ("leave", versions.PLACES_DOWN_TO_EXIT, "WITH_CLEANUP_START WITH_EXCEPT_START"),
        ("advance", versions.PLACES_OF_AN_ITERATOR, "FOR_ITER"),
        ("measure", 1, "TO_BOOL UNARY_NOT GET_LEN"),
        ("measure", 1, "POP_JUMP_IF_TRUE POP_JUMP_IF_FALSE JUMP_IF_TRUE_OR_POP JUMP_IF_FALSE_OR_POP"),
        ("glance", 1, "GET_ITER UNPACK_SEQUENCE UNPACK_EX LIST_EXTEND DICT_MERGE"),
        ("operate", 1, "SET_UPDATE DICT_UPDATE FORMAT_SIMPLE CONVERT_VALUE UNARY_NEGATIVE UNARY_POSITIVE UNARY_INVERT"),
        ("operate", 2, "COMPARE_OP FORMAT_WITH_SPEC"),
    ]
    for name in names.split()
}
# The places that a call takes beside its arguments: the callable, perhaps `self`, and perhaps the keywords.
_BESIDE_ARGUMENTS = {"CALL_FUNCTION": 1, "CALL_FUNCTION_KW": 2, "CALL_METHOD": 2, "CALL": 2, "CALL_KW": 3}
_NAMING = ("attribute", "global_variable", "named_variable")
_OVERWRITE_A_VARIABLE = ("STORE_FAST", "DELETE_FAST", "STORE_DEREF", "DELETE_DEREF")
_HAS_FORMAT_SPEC, _HAS_KEYWORDS = 4, 1  # flags in the arguments of FORMAT_VALUE and CALL_FUNCTION_EX


def _operands_of_a_spread_call(argument: int) -> int:
    has_keywords = versions.SPREAD_CALLS_HAVE_PLACE_FOR_KEYWORDS or argument & _HAS_KEYWORDS
    places_of_callable = 2 if versions.CALLS_HAVE_PLACE_FOR_SELF else 1
    return places_of_callable + (2 if has_keywords else 1)


def _kind_and_operands(step: Step) -> tuple[str, int]:
    name, argument = step.name, step.raw.arg or 0
    if name == "BINARY_OP":
        if step.value == "[]":
            return "item", 2
        return "update" if step.value.endswith("=") else "operate", 2
    if name == "CALL":
        return "call", argument + _BESIDE_ARGUMENTS[step.raw.opname]
    if name == "CALL_FUNCTION_EX":
        return "spread", _operands_of_a_spread_call(argument)
    if name == "RAISE_VARARGS":
        return "raising", argument
    if name == "FORMAT_VALUE":
        return "operate", 2 if argument & _HAS_FORMAT_SPEC else 1
    if name.startswith("BUILD_") and "_UNPACK" in name:
        return "glance", argument
    return _BY_NAME.get(name, (ANYTHING, 0))


def iterates_when_called(code: CodeType) -> bool:
    """Whether a call of this code begins to go through its argument before the first site."""
    return versions.GENERATOR_EXPRESSIONS_GET_THEIR_ITERATOR and code.co_name == "<genexpr>"


RETURNING = "returning"
_COROUTINE = 0x180  # the flags of `async def`, and of a generator that stands in for one


class Stack:
    """Where the value stack of a function lies. A frame that notes its own top needs none of this."""

    def __init__(self, code: CodeType) -> None:
        self._code, self._bottom = code, len(frame_memory.variable_names(code))
        self.is_of_a_coroutine = bool(code.co_flags & _COROUTINE)
        self._depths = flow.of(code).depths if versions.FRAME_OBJECTS_ARE_PROXIES else {}

    def _depth(self, step: Step) -> int:
        depth = self._depths.get(step.raw.offset, -1)
        return depth + (step.raw.arg or 0) if step.name == "CALL" and versions.HAS_PRECALL else depth

    def top(self, step: Step) -> int:
        return self._bottom + self._depth(step)

    def holds(self, step: Step, count: int) -> bool:
        """Whether so many values can safely be read before the instruction."""
        return not versions.FRAME_OBJECTS_ARE_PROXIES or count <= self._depth(step) <= self._code.co_stacksize

    def place_of_cell(self, step: Step) -> int:
        return (step.raw.arg or 0) + (0 if versions.CELLS_SHARE_THE_PLACE_OF_ARGUMENTS else self._code.co_nlocals)


def describe(site: Found, stack: Stack) -> tuple[tuple[Any, ...], tuple[int, int, tuple[int, ...]] | None]:
    """The fields of its `Action`, and for a minor site the values that decide whether it is passed by."""
    step, values = site.step, site.values
    is_idle = site.verb in (LETS_GO, RETURNS) or (site.verb == LOOPS and step.name == "JUMP")
    kind, operands = (NOTHING, 0) if is_idle else _kind_and_operands(step)
    if site.verb == RETURNS and step.raw.opname in ("RETURN_VALUE", "YIELD_VALUE") and not stack.is_of_a_coroutine:
        kind, operands = RETURNING, 1
    if not stack.holds(step, max(operands, values)):
        kind, operands, values = ANYTHING, 0, 0
    top, writes = stack.top(step), step.name.startswith(("STORE", "DELETE"))
    name = step.value if kind in _NAMING else ""
    cell = stack.place_of_cell(step) if kind == "cell" else 0
    action = kind, operands, top, writes, name, cell, step.name in _OVERWRITE_A_VARIABLE
    return action, (top, values, site.variables) if values or site.variables else None
