"""A function's bytecode as expressions: what it loads, calls, stores and returns. It is the same on every version.

This serves the diagnosis, which may guess. What is not understood becomes a MIXED expression of its operands.
"""

from __future__ import annotations

import dis

from . import versions
from .control_flow import ControlFlow

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any, Iterator, Sequence

    from .instructions import Instruction

# The kinds of expression. The comments give its `name` and its `parts`.
VARIABLE = "variable"  # the variable
GLOBAL = "global"  # the variable
CONSTANT = "constant"  # the value
ATTRIBUTE = "attribute"  # the attribute; its owner
OPERATION = "operation"  # the sign, `[]` for a subscript or `<>` for any comparison; the two operands
CALL = "call"  # the keywords of the last arguments; the callee and the arguments. An `await` leaves no trace.
ITEM = "item"  # nothing; what is iterated over or unpacked
EITHER = "either"  # nothing; the alternatives
DISPLAY = "display"  # nothing; the items of a new tuple, list, set or dictionary
MIXED = "mixed"  # nothing; what it was made from

_VARIABLES = {
    **dict.fromkeys(["FAST", "FAST_AND_CLEAR", "DEREF", "CLASSDEREF", "NAME"], VARIABLE),
    "GLOBAL": GLOBAL,
}
_DISPLAYS = ("BUILD_TUPLE", "BUILD_LIST", "BUILD_SET", "BUILD_MAP", "BUILD_CONST_KEY_MAP")
_WITHOUT_RESULT = ("POP_", "JUMP", "DELETE_", "END_", "RAISE_", "RERAISE", "STORE_", "BREAK_", "GEN_START")
_ENTERS = {"BEFORE_WITH": "__enter__", "BEFORE_ASYNC_WITH": "__aenter__"}
_UNCHANGED = ("GET_ITER", "GET_AITER", "TO_BOOL", "MAKE_CELL", "COPY_FREE_VARS")


class Expression:
    __slots__ = ("index", "kind", "name", "parts")

    def __init__(self, kind: str, name: Any = None, parts: Sequence[Expression] = (), index: int = -1) -> None:
        self.kind, self.name, self.parts = kind, name, parts
        self.index = index  # of the instruction that completes it

    @property
    def method(self) -> str:
        """Of a call such as `owner.method()`, the method's name."""
        return str(self.parts[0].name) if self.kind == CALL and self.parts[0].kind == ATTRIBUTE else ""

    @property
    def receiver(self) -> Expression:
        """Of a call that has a `method`."""
        return self.parts[0].parts[0]

    @property
    def arguments(self) -> Sequence[Expression]:
        return self.parts[1:]

    def walk(self) -> Iterator[Expression]:
        """Itself and all that it is made of."""
        seen, work = set(), [self]
        while work:
            one = work.pop()
            if one not in seen:
                seen.add(one)
                work += one.parts
                yield one


_NOTHING = Expression(MIXED)  # what is found below the known part of the stack
_NO_SELF = Expression(MIXED)  # fills a call's place for `self`


class Outline:
    """Each list is in the order of the instructions."""

    def __init__(self, code: CodeType) -> None:
        self.code, self.flow = code, ControlFlow(code)
        self.loads: list[Expression] = []  # of variables, attributes and constants
        self.calls: list[Expression] = []  # a `with` statement calls `__enter__`
        self.operations: list[Expression] = []
        self.stores: list[tuple[Expression, Expression]] = []  # each target with its value
        self.results: list[Expression] = []  # what it returns or yields
        self.made_at: dict[int, Expression] = {}  # by the instruction
        self.top: dict[int, Expression] = {}  # what each instruction finds on top of the stack
        self.imports = [str(step.value) for step in self.flow.steps if step.name == "IMPORT_NAME"]
        self.raises = any(step.name == "RAISE_VARARGS" and step.raw.arg for step in self.flow.steps)
        _Reader(self).read()

    def current(self, frame: FrameType) -> Expression:
        """What the frame is in the middle of. That is a call, unless it awaits, iterates or runs an operator."""
        return self.made_at.get(self.flow.position(frame.f_lasti), _NOTHING)

    def stored_in(self, variable: Expression) -> list[Expression]:
        """The values that this code gives to the variable."""
        return [value for target, value in self.stores if (target.kind, target.name) == (variable.kind, variable.name)]

    def site(self, index: int) -> tuple[str, int, str]:
        return self.code.co_filename, self.flow.steps[index].line, self.code.co_name


class _Reader:
    """Goes through the instructions once, with expressions on the stack in place of values."""

    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._stack: list[Expression] = []
        self._arriving: dict[int, list[Expression]] = {}  # the stack that jumps bring to an instruction
        self._index = 0

    def read(self) -> None:
        flow = self._outline.flow
        for index, step in enumerate(flow.steps):
            self._index = index
            if index in self._arriving:
                self._stack = _merged(self._stack, self._arriving.pop(index))
            depth = 2 if step.name == "RAISE_VARARGS" and step.raw.arg == 2 else 1  # the cause is above the exception
            self._outline.top[index] = self._stack[-depth] if len(self._stack) >= depth else _NOTHING
            if index not in flow.in_await:
                self._step(step)
                if not step.goes_on:
                    self._stack = []

    def _step(self, step: Instruction) -> None:
        family, _, rest = step.name.partition("_")
        if step.target is not None:
            self._jump(step, step.target)
        elif family == "LOAD" and (rest in _VARIABLES or rest in ("CONST", "ATTR", "SPECIAL")):
            self._load(step, rest)
        elif family == "STORE" and (rest in _VARIABLES or rest in ("ATTR", "SUBSCR")):
            self._store(step, rest)
        elif step.name == "CALL":
            self._call(step.operands, step.raw.arg or 0, step.value)
        elif step.name == "CALL_FUNCTION_EX":
            self._call(1 - _effect(step), 0, ())
        elif step.name in _ENTERS:
            enter = Expression(ATTRIBUTE, _ENTERS[step.name], self._pop(1), self._index)
            self._stack += [_NOTHING, enter]
            self._call(1, 0, ())
        elif step.name in ("COPY", "SWAP", "ROT_THREE", "DUP_TOP_TWO"):
            self._rearrange(step)
        elif step.name == "GET_ITER" and self._index + 1 not in self._outline.flow.in_await:
            self._stack += [_NOTHING] * (versions.PLACES_OF_AN_ITERATOR - 1)
        elif family != "SETUP" and step.name not in _UNCHANGED:
            self._compute(step)

    def _pop(self, count: int) -> list[Expression]:
        """The topmost comes last."""
        return [self._stack.pop() if self._stack else _NOTHING for _ in range(count)][::-1]

    def _push(self, kind: str, name: Any, parts: Sequence[Expression]) -> Expression:
        made = self._outline.made_at[self._index] = Expression(kind, name, parts, self._index)
        self._stack.append(made)
        return made

    def _jump(self, step: Instruction, target: int) -> None:
        if step.name.startswith("POP_JUMP") or step.name == "JUMP_IF_NOT_EXC_MATCH":
            self._pop(1 if step.name.startswith("POP_JUMP") else 2)
        if target > self._index and step.name != "FOR_ITER":
            self._arriving[target] = _merged(self._arriving.get(target, []), self._stack)
        if step.name == "FOR_ITER":
            has_clean_up = self._outline.flow.steps[target].name == "END_FOR"  # which drops an item and the iterator
            self._arriving[target] = [*self._stack, _NOTHING] if has_clean_up else self._stack[:-1]
            self._push(ITEM, None, self._stack[-versions.PLACES_OF_AN_ITERATOR :][:1])
        elif step.name.endswith("_OR_POP"):
            self._pop(1)

    def _load(self, step: Instruction, what: str) -> None:
        if what in _VARIABLES:
            made = self._push(_VARIABLES[what], step.value, ())
        elif what == "CONST":
            made = self._push(CONSTANT, step.value, ())
        else:
            made = self._push(ATTRIBUTE, step.value, self._pop(1))
        self._outline.loads.append(made)
        if step.adds_place_for_self:
            self._stack.insert(-1, _NO_SELF)  # an attribute of a module may yet be loaded from what is on top

    def _store(self, step: Instruction, what: str) -> None:
        if what in _VARIABLES:
            target = Expression(_VARIABLES[what], step.value, (), self._index)
        elif what == "ATTR":
            target = Expression(ATTRIBUTE, step.value, self._pop(1), self._index)
        else:
            target = Expression(OPERATION, "[]", self._pop(2), self._index)
        self._outline.stores.append((target, self._pop(1)[0]))

    def _call(self, places: int, arguments: int, keywords: Sequence[str]) -> None:
        """The callee of a decorator or a comprehension has its first argument in the place for `self`."""
        operands = self._pop(places)
        head = [one for one in operands[: places - arguments] if one is not _NO_SELF] or [_NOTHING]
        self._outline.calls.append(self._push(CALL, tuple(keywords), head + operands[places - arguments :]))

    def _rearrange(self, step: Instruction) -> None:
        top = self._pop({"ROT_THREE": 3, "DUP_TOP_TWO": 2}.get(step.name, step.value))
        if step.name == "SWAP":
            top[0], top[-1] = top[-1], top[0]
        elif step.name == "ROT_THREE":
            top.insert(0, top.pop())
        else:
            top += top[:1] if step.name == "COPY" else top
        self._stack += top

    def _compute(self, step: Instruction) -> None:
        if step.name in ("BINARY_OP", "COMPARE_OP"):
            sign = step.value if step.name == "BINARY_OP" else "<>"
            self._outline.operations.append(self._push(OPERATION, sign, self._pop(2)))
        elif step.name in ("RETURN_VALUE", "YIELD_VALUE"):
            self._outline.results += self._pop(1)
            self._stack.append(_NOTHING)
        elif step.name == "PUSH_NULL":
            self._stack.append(_NO_SELF)
        elif step.name == "GET_ANEXT":
            self._push(ITEM, None, self._stack[-1:])
        elif step.name.startswith("UNPACK_"):
            item = self._push(ITEM, None, self._pop(1))
            self._stack += [item] * _effect(step)
        elif step.name.startswith(_WITHOUT_RESULT):
            self._pop(-_effect(step))
        elif step.name in _DISPLAYS:
            self._push(DISPLAY, None, self._pop(1 - _effect(step)))
        elif _effect(step) > 0:
            self._stack += [_NOTHING] * _effect(step)
        else:
            self._push(MIXED, None, self._pop(1 - _effect(step)))


def _effect(step: Instruction) -> int:
    """By how many places it makes the stack grow."""
    return dis.stack_effect(step.raw.opcode, step.raw.arg)


def _merged(first: list[Expression], second: list[Expression]) -> list[Expression]:
    """Stacks are compared from the top, since that of an exception's handler begins empty here."""
    longer, shorter = (first, second) if len(first) >= len(second) else (second, first)
    below = len(longer) - len(shorter)
    pairs = zip(longer[below:], shorter)
    return longer[:below] + [one if one is other else Expression(EITHER, None, (one, other)) for one, other in pairs]


_outlines: dict[int, Outline] = {}  # by id, since code objects from different files can be equal


def outline(code: CodeType) -> Outline:
    if id(code) not in _outlines:
        _outlines[id(code)] = Outline(code)
    return _outlines[id(code)]
