"""The sites whose key can be read from the code. They are exactly those of replay format 1.

Keys only steer the search towards likely conflicts. A site is a switch point whatever its key, so a wrong guess costs
schedules, not correctness.
"""

from __future__ import annotations

import builtins
import dis

from .. import versions
from .steps import CALLS, FOR_LAP, LOOPS, READS, WHILE_LAP, WRITES, Found, Step, words

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Callable, Container, List, Optional, Tuple

    Use = Optional[Tuple[str, str]]  # the key and the verb, if the instruction is a site
    Outcome = Tuple[Use, List[str]]  # with the expressions that it leaves on top of the stack

_MUTATORS = words("""
    add append appendleft clear close discard extend extendleft insert move_to_end pop popitem popleft put put_nowait
    get_nowait read readline remove reverse rotate seek send set setdefault sort truncate update write
    __setitem__ __delitem__ __setattr__ __next__ next setattr delattr heappush heappop insort
""")
_PURE = words("isinstance issubclass range super type id callable int float object abs")
_BUILTINS = frozenset(dir(builtins))
_DEPTH = 8  # the reader's stack is padded to so many places


def _key(expression: str) -> str:
    return expression.rpartition(".")[2]


def _effect(step: Step) -> int:
    """By how much the stack grows, if the instruction does not jump."""
    raw = step.raw
    if raw.opname == "PRECALL":  # `dis` books a call's arguments here, although they are still on the stack
        return 0
    if raw.opname == "CALL":
        return -(raw.arg or 0) - 1
    try:
        if versions.STACK_EFFECTS_DEPEND_ON_JUMPS:
            return dis.stack_effect(raw.opcode, raw.arg, jump=False)
        return dis.stack_effect(raw.opcode, raw.arg)
    except ValueError:
        return 0


def _use_in_a_call(operands: list[str]) -> Use:
    callee, first, *_ = [*filter(None, operands), "", ""]
    receiver, _, name = callee.rpartition(".")
    if callee in _PURE:
        return None
    verb = WRITES if name in _MUTATORS else CALLS
    if not receiver or name.startswith(("heap", "insort")):
        return _key(first) if callee in _BUILTINS or verb == WRITES else "", verb
    return _key(receiver) if receiver not in ("self", "cls") or verb == WRITES else "", verb


class _Reader:
    """Follows the value stack in a straight line, with the text of an expression for each value that has one."""

    def __init__(self, code: CodeType, variables: Container[str]) -> None:
        self._variables, self._after_constant = variables, False
        self._locals: set[str] = set()  # the expressions that local variables stand for
        self._stack = [""] * _DEPTH
        self._aliases: dict[str, str] = {}
        self._constructs = code.co_name in ("__init__", "__new__", "__post_init__")

    def take(self, step: Step) -> Use:
        effect, stack = _effect(step), self._stack
        stack[:0] = [""] * (_DEPTH - effect - len(stack))
        case = _CASES.get(step.name, _Reader.build if step.name.startswith(("BUILD_", "UNARY_")) else None)
        use, pushed = case(self, step, effect) if case else (None, [])
        stack[len(stack) + min(effect, 0) :] = [""] * effect
        stack[len(stack) - len(pushed) :] = pushed
        self._after_constant = step.name == "LOAD_CONST"
        return use

    def _look_into(self, operands: list[str]) -> Use:
        """A local variable may hold a shared container. Any other operand has just come from a site."""
        return next(((_key(one), CALLS) for one in operands if one in self._locals), None)

    # The cases. Each gets the instruction and its effect on the stack.

    def store_local(self, step: Step, _: int) -> Outcome:
        self._aliases[step.value] = self._stack[-1] or step.value
        return None, []

    def load_local(self, step: Step, _: int) -> Outcome:
        names = step.value if type(step.value) is tuple else [step.value]
        loaded = [self._aliases.get(name) or name for name in names]
        self._locals.update(loaded)
        return None, loaded

    def load_variable(self, step: Step, _: int) -> Outcome:
        name = step.value
        is_builtin = step.name != "LOAD_DEREF" and name in _BUILTINS and name not in self._variables
        return None if is_builtin or name in ("self", "__class__") else (name, READS), [name]

    def store_variable(self, step: Step, _: int) -> Outcome:
        return (step.value, WRITES), []

    def load_attribute(self, step: Step, effect: int) -> Outcome:
        owner = self._stack[-1]
        if effect:  # It loads a method, and the call will be the site.
            return None, [f"{owner or '?'}.{step.value}", ""]
        return (step.value, READS), [f"{owner}.{step.value}"]

    def store_attribute(self, step: Step, _: int) -> Outcome:
        is_unpublished = self._constructs and self._stack[-1] == "self"
        return ("" if is_unpublished else step.value, WRITES), []

    def item(self, step: Step, _: int) -> Outcome:
        container = self._stack[-3 if step.name.endswith("SLICE") else -2]
        if step.name.startswith("BINARY"):
            return (_key(container), READS), [container and f"{container}[]"]
        return (_key(container), WRITES), []

    def contains(self, step: Step, _: int) -> Outcome:
        return (_key(self._stack[-1]), READS), [""]

    def advance(self, step: Step, _: int) -> Outcome:
        return (_key(self._stack[-versions.PLACES_OF_AN_ITERATOR]), READS), [""]

    def call(self, step: Step, effect: int) -> Outcome:
        operands = self._stack[min(effect, 0) - 1 :]
        view = next((one for one in operands if one.endswith((".items", ".values", ".keys"))), "")
        return _use_in_a_call(operands), [view.rpartition(".")[0]]

    def copy(self, step: Step, _: int) -> Outcome:
        return None, [self._stack[-min(step.value, _DEPTH)]]

    def copy_two(self, step: Step, _: int) -> Outcome:
        return None, self._stack[-2:]

    def swap(self, step: Step, _: int) -> Outcome:
        stack, place = self._stack, step.value
        return None, [stack[-1], *stack[1 - place : -1], stack[-place]] if place <= _DEPTH else []

    def rotate_three(self, step: Step, _: int) -> Outcome:
        return None, [self._stack[-1], *self._stack[-3:-1]]

    def operate(self, step: Step, effect: int) -> Outcome:
        if step.value == "[]":
            return self.item(step, effect)
        return None if self._after_constant else self._look_into(self._stack[-2:]), [""]

    def look_inside(self, step: Step, effect: int) -> Outcome:
        return self._look_into(self._stack[-1:]), [""] * (effect + 1)

    def build(self, step: Step, _: int) -> Outcome:
        return None, [""]


_LOOK_INSIDE = """
    TO_BOOL UNARY_NOT UNPACK_SEQUENCE UNPACK_EX LIST_EXTEND SET_UPDATE DICT_UPDATE DICT_MERGE FORMAT_VALUE FORMAT_SIMPLE
    CONVERT_VALUE BUILD_LIST_UNPACK BUILD_TUPLE_UNPACK BUILD_SET_UNPACK BUILD_MAP_UNPACK MATCH_SEQUENCE MATCH_MAPPING
    POP_JUMP_IF_TRUE POP_JUMP_IF_FALSE JUMP_IF_TRUE_OR_POP JUMP_IF_FALSE_OR_POP
"""
_CASES: dict[str, Callable[[_Reader, Step, int], Outcome]] = {
    name: case
    for case, names in [
        (_Reader.store_local, "STORE_FAST"),
        (_Reader.load_local, "LOAD_FAST LOAD_FAST_AND_CLEAR LOAD_FAST_LOAD_FAST LOAD_FAST_BORROW_LOAD_FAST_BORROW"),
        (_Reader.load_variable, "LOAD_GLOBAL LOAD_NAME LOAD_DEREF"),
        (_Reader.store_variable, "STORE_GLOBAL STORE_NAME STORE_DEREF DELETE_GLOBAL DELETE_NAME DELETE_DEREF"),
        (_Reader.load_attribute, "LOAD_ATTR"),
        (_Reader.store_attribute, "STORE_ATTR DELETE_ATTR"),
        (_Reader.item, "STORE_SUBSCR DELETE_SUBSCR BINARY_SLICE STORE_SLICE"),
        (_Reader.contains, "CONTAINS_OP"),
        (_Reader.advance, "FOR_ITER"),
        (_Reader.call, "CALL CALL_FUNCTION_EX"),
        (_Reader.copy, "COPY"),
        (_Reader.copy_two, "DUP_TOP_TWO"),
        (_Reader.swap, "SWAP"),
        (_Reader.rotate_three, "ROT_THREE"),
        (_Reader.operate, "BINARY_OP COMPARE_OP"),
        (_Reader.look_inside, _LOOK_INSIDE),
        (_Reader.build, "IS_OP"),
    ]
    for name in names.split()
}


def _jumps_back(step: Step) -> bool:
    """The jump in an `await` is no loop of the program's."""
    raw = step.raw
    return "JUMP" in raw.opname and "NO_INTERRUPT" not in raw.opname and raw.argval <= raw.offset


def find(code: CodeType, steps: list[Step], variables: Container[str]) -> dict[int, Found]:
    reader, found = _Reader(code, variables), {}
    for_loops = {step.offset for step in steps if step.name == "FOR_ITER"}
    for step in steps:
        use = reader.take(step)
        if _jumps_back(step) and step.raw.argval not in for_loops:
            found[step.offset] = Found(step, "", LOOPS, WHILE_LAP)
        elif use:
            found[step.offset] = Found(step, *use, FOR_LAP if step.name == "FOR_ITER" else 0)
    return found
