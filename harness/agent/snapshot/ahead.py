"""Which signals a thread has yet to give: the calls in the code that it would run if its wait ended."""

from __future__ import annotations

import dis
import re
import sys
from functools import lru_cache

from ..frames import naming
from ..hooks import threads
from .reach import Reach

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any, Iterable, Sequence

    from ..frames.stacks import Site

_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD")
_VARIABLES = ("LOAD_FAST", "LOAD_DEREF", "LOAD_NAME", "LOAD_GLOBAL")
_ARITHMETIC = {"+": int.__add__, "-": int.__sub__, "%": int.__mod__}
_OLD_OPERATORS = {"BINARY_SUBSCR": "[]", "BINARY_ADD": "+", "BINARY_SUBTRACT": "-", "BINARY_MODULO": "%"}
_IN_AWAIT = ("LOAD_CONST", "YIELD_VALUE", "RESUME")
_END_OF_AWAIT = ("YIELD_FROM", "JUMP_BACKWARD_NO_INTERRUPT")
_LEAVING = ("RAISE_VARARGS", "RERAISE", "JUMP_FORWARD", "JUMP_ABSOLUTE", "JUMP_BACKWARD")
if sys.version_info >= (3, 8):  # before, a `return` goes on to the `finally` block
    _LEAVING += ("RETURN_VALUE", "RETURN_CONST")  # type: ignore[assignment]


@lru_cache(maxsize=None)
def _steps(code: CodeType) -> list[dis.Instruction]:
    """Since 3.13 one instruction can load or store two variables. Here each has its own."""
    steps = []
    for step in dis.get_instructions(code):
        if "_FAST" in step.opname and type(step.argval) is tuple:
            pairs = zip(re.findall("(?:LOAD|STORE)_FAST", step.opname), step.argval)
            steps += [step._replace(opname=opname, argval=name) for opname, name in pairs]
        elif step.opname != "EXTENDED_ARG" or step.is_jump_target:
            steps.append(step)
    return steps


@lru_cache(maxsize=None)
def _following(code: CodeType, instruction: int) -> tuple[int, frozenset[int]]:
    """The index of this instruction, and those of all that can follow it if nothing raises."""
    steps = _steps(code)
    index_of = {step.offset: index for index, step in reversed(list(enumerate(steps)))}
    here = max((index for index, step in enumerate(steps) if step.offset <= instruction), default=0)
    # An `await` is a small loop of its own, whose last instruction stands for it.
    ends = [at for at, step in enumerate(steps[here : here + 3], here) if step.opname in _END_OF_AWAIT]
    here = ends[0] if ends and steps[here].opname in _IN_AWAIT else here
    found, work = set(), [here + 1]
    while work:
        index = work.pop()
        if index not in found and index < len(steps):
            found.add(index)
            step = steps[index]
            if (step.opcode in dis.hasjrel or step.opcode in dis.hasjabs) and not step.opname.startswith("SETUP"):
                work.append(index_of.get(step.argval, len(steps)))
            if not step.opname.startswith(_LEAVING):
                work.append(index + 1)
    return here, frozenset(found)


def repeats(frame: FrameType) -> bool:
    """The call that the frame is in stands in a loop."""
    here, following = _following(frame.f_code, frame.f_lasti)
    return here in following


def _value(frame: FrameType, steps: Sequence[dis.Instruction], index: int) -> Any:
    """What the expression that ends at this instruction stands for, if that can be told without running any code."""
    return _operand(frame, steps, index)[0]


def _operand(frame: FrameType, steps: Sequence[dis.Instruction], index: int) -> tuple[Any, int]:
    """The value, and the index of the expression's first instruction."""
    step = steps[index]
    if step.opname in _ATTRIBUTES:
        owner, first = _operand(frame, steps, index - 1)
        return naming.attributes(owner).get(step.argval, naming.of_class(owner, step.argval)), first
    if step.opname.startswith(_VARIABLES):
        scope = frame.f_locals if step.opname != "LOAD_GLOBAL" else {}
        return scope.get(step.argval, frame.f_globals.get(step.argval)), index
    if step.opname in ("LOAD_CONST", "LOAD_SMALL_INT"):
        return step.argval, index
    operator = step.argrepr if step.opname == "BINARY_OP" else _OLD_OPERATORS.get(step.opname)
    if operator == "[]" or operator in _ARITHMETIC:
        right, first = _operand(frame, steps, index - 1)
        left, first = _operand(frame, steps, first - 1) if right is not None else (None, first)
        try:
            if operator == "[]" and type(left) in (list, tuple, dict) and type(right) in (int, str):
                return left[right], first  # type: ignore[index]
            if operator in _ARITHMETIC and type(left) is int and type(right) is int:
                return _ARITHMETIC[operator](left, right), first
        except (LookupError, TypeError, ZeroDivisionError):
            pass
    return None, index


def _site(code: CodeType, step: dis.Instruction) -> Site:
    lines = [line for offset, line in dis.findlinestarts(code) if offset <= step.offset and line]
    return code.co_filename, lines[-1] if lines else code.co_firstlineno, code.co_name


class Ahead(Reach):
    """Unlike its base, it counts a call only if it knows the object that is called."""

    def __init__(self, frames: Iterable[FrameType], methods: set[str], *, next_round: bool = False) -> None:
        """`next_round` takes in the part of a loop that lies behind."""
        super().__init__(threads.Job())
        self._calls: dict[tuple[str, int], Site] = {}
        for frame in frames:
            code, steps = frame.f_code, _steps(frame.f_code)
            here, following = _following(code, frame.f_lasti)
            for index in sorted(index for index in following if next_round or index > here):
                step = steps[index]
                if step.opname in _ATTRIBUTES:
                    self._mention([step.argval])
                    if step.argval in methods:
                        self._note(code, step, [_value(frame, steps, index - 1)])
                elif step.opname.startswith(_VARIABLES):
                    self._work.append(_value(frame, steps, index))
        self._explore()
        for code in [code for code in self._codes if methods & set(code.co_names)]:
            for before, step in zip(_steps(code), _steps(code)[1:]):
                if step.opname in _ATTRIBUTES and step.argval in methods:
                    self._note(code, step, self._loaded_by(before, code))

    def _note(self, code: CodeType, step: dis.Instruction, receivers: list[Any]) -> None:
        for receiver in receivers:
            for one in (receiver, naming.attributes(receiver).get("_semlock")):
                if one is not None and (step.argval, id(one)) not in self._calls:
                    self._calls[step.argval, id(one)] = _site(code, step)

    def call(self, methods: Iterable[str], subject: object) -> Site | None:
        """Where it would call one of these methods on the subject."""
        return next(filter(None, (self._calls.get((method, id(subject))) for method in methods)), None)


def puts_back(frame: FrameType, queue: object) -> bool:
    """The frame stores the item that it waits for in a variable, and later puts that very variable in the queue."""
    steps = _steps(frame.f_code)
    here, _ = _following(frame.f_code, frame.f_lasti)
    stored = next((step for step in steps[here + 1 : here + 3] if step.opname.startswith("STORE_")), None)
    if stored is None or "task_done" in frame.f_code.co_names:
        return False
    name = stored.argval
    return any(
        step.opname in _ATTRIBUTES
        and step.argval in ("put", "put_nowait")
        and _value(frame, steps, index - 1) is queue
        and any(one.opname.startswith(_VARIABLES) and one.argval == name for one in steps[index + 1 : index + 3])
        for index, step in enumerate(steps)
        if index > here
    )


def uses(frame: FrameType, name: str) -> bool:
    """The code further down reads this variable."""
    steps, (here, _) = _steps(frame.f_code), _following(frame.f_code, frame.f_lasti)
    return any(step.opname.startswith(_VARIABLES) and step.argval == name for step in steps[here + 1 :])


def last_store(frame: FrameType, name: str) -> Site | None:
    """The line that gave a variable its value, going by the order of the code."""
    stores = [
        step
        for step in _steps(frame.f_code)
        if step.opname.startswith("STORE_") and step.opname != "STORE_ATTR" and step.offset < frame.f_lasti
        if step.argval == name
    ]
    return _site(frame.f_code, stores[-1]) if stores else None
