"""The one decoder of bytecode. It gives an instruction the same name on every version.

| name | stands for | `value` |
|---|---|---|
| LOAD_FAST, STORE_FAST | Their variants too. An instruction for two variables becomes two. | The variable. |
| LOAD_CONST | Small numbers and common constants too, and the first half of RETURN_CONST. | The constant. |
| LOAD_ATTR | LOAD_METHOD too. | The attribute. |
| BINARY_OP | Every operator with two operands, and a subscript. | The sign, such as `+`, `+=` or `[]`. |
| IS_OP, CONTAINS_OP | Also where they were comparisons. | Whether it is negated. |
| CALL | Every call without `*` or `**`. The instruction that gives its keywords is left out. | The keywords. |
| JUMP, POP_JUMP_IF_... | Forward, backward and absolute ones. | |
| COPY, SWAP | DUP_TOP and ROT_TWO too. | The place, from the top. |
| BEFORE_WITH | SETUP_WITH too. | |

Instructions that do nothing are left out. All others keep the name and the value that `dis` gives them.
"""

from __future__ import annotations

import dis
from bisect import bisect_left, bisect_right

from . import versions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, Iterator, Sequence

_IDLE = {"CACHE", "EXTENDED_ARG", "NOP", "NOT_TAKEN", "PRECALL", "RESUME"}
_RENAMED = {
    "LOAD_FAST_CHECK": "LOAD_FAST",
    "LOAD_FAST_BORROW": "LOAD_FAST",
    "LOAD_SMALL_INT": "LOAD_CONST",
    "LOAD_COMMON_CONSTANT": "LOAD_CONST",
    "LOAD_METHOD": "LOAD_ATTR",
    "JUMP_FORWARD": "JUMP",
    "JUMP_BACKWARD": "JUMP",
    "JUMP_BACKWARD_NO_INTERRUPT": "JUMP",
    "JUMP_ABSOLUTE": "JUMP",
    "CONTINUE_LOOP": "JUMP",
    "SETUP_WITH": "BEFORE_WITH",
    "KW_NAMES": "LOAD_CONST",
}
_PAIRS = {
    "LOAD_FAST_LOAD_FAST": ("LOAD_FAST", "LOAD_FAST"),
    "LOAD_FAST_BORROW_LOAD_FAST_BORROW": ("LOAD_FAST", "LOAD_FAST"),
    "STORE_FAST_LOAD_FAST": ("STORE_FAST", "LOAD_FAST"),
    "STORE_FAST_STORE_FAST": ("STORE_FAST", "STORE_FAST"),
}
_WITH_FIXED_VALUE = {
    "DUP_TOP": ("COPY", 1),
    "ROT_TWO": ("SWAP", 2),
    "LOAD_ASSERTION_ERROR": ("LOAD_CONST", AssertionError),
}
_OLD_COMPARISONS = {
    "is": ("IS_OP", False),
    "is not": ("IS_OP", True),
    "in": ("CONTAINS_OP", False),
    "not in": ("CONTAINS_OP", True),
}
_OLD_OPERATORS = {
    "ADD": "+",
    "SUBTRACT": "-",
    "MULTIPLY": "*",
    "MATRIX_MULTIPLY": "@",
    "TRUE_DIVIDE": "/",
    "FLOOR_DIVIDE": "//",
    "MODULO": "%",
    "POWER": "**",
    "LSHIFT": "<<",
    "RSHIFT": ">>",
    "AND": "&",
    "OR": "|",
    "XOR": "^",
    "SUBSCR": "[]",
}
# How many places the callable takes on the stack, below the arguments.
_CALLS = {"CALL_FUNCTION": 1, "CALL_FUNCTION_KW": 1, "CALL_METHOD": 2, "CALL": 2, "CALL_KW": 2}
_LAST = {"JUMP", "RETURN_VALUE", "RAISE_VARARGS", "RERAISE"}


class Instruction:
    __slots__ = ("is_target", "line", "name", "offset", "operands", "raw", "target", "value")

    def __init__(self, name: str, value: Any, raw: dis.Instruction, line: int) -> None:
        self.name, self.value, self.line = name, value, line
        self.raw, self.offset = raw, raw.offset
        self.target: int | None = None  # the index of the instruction that it may jump to
        self.is_target = False  # of a jump, so what is on the stack here may come from elsewhere
        self.operands = 0  # of a call: the places that it takes from the stack

    @property
    def goes_on(self) -> bool:
        """Whether the next instruction may follow it."""
        return self.name not in _LAST

    @property
    def adds_place_for_self(self) -> bool:
        """Whether this load is for a call, and so fills two places on the stack."""
        opname, has_flag = self.raw.opname, bool((self.raw.arg or 0) & 1)
        if opname == "LOAD_GLOBAL":
            return has_flag and versions.CALLS_HAVE_PLACE_FOR_SELF
        if opname == "LOAD_ATTR":
            return has_flag and versions.LOAD_ATTR_LOADS_METHODS
        return opname in ("LOAD_METHOD", "LOAD_SPECIAL")

    def __repr__(self) -> str:
        return f"<{self.offset} {self.name} {self.value!r}>"


class Decoded:
    def __init__(self, code: CodeType) -> None:
        self.code = code
        self.raw: Sequence[dis.Instruction] = list(dis.get_instructions(code))
        self.steps: Sequence[Instruction] = _decode(code, self.raw)
        self._offsets = [step.offset for step in self.steps]
        for step in self.steps:
            if is_jump(step.raw) and not step.raw.opname.startswith("SETUP_"):  # those only name a handler
                step.target = self.index_from(step.raw.argval)
                self.steps[step.target].is_target = True

    def index_at(self, offset: int) -> int:
        """Of the instruction that a frame with this `f_lasti` is in, or has last run."""
        index = max(bisect_right(self._offsets, offset) - 1, 0)
        following = next((one for one in self.raw if one.offset >= offset), None)
        if following is not None and following.offset == offset and following.opname == "PRECALL":
            return self.index_from(offset)  # in 3.11 it may make the call itself
        return index

    def index_from(self, offset: int) -> int:
        """Of the instruction that runs first after a jump to this offset."""
        return min(bisect_left(self._offsets, offset), len(self._offsets) - 1)

    def is_awaited(self, index: int) -> bool:
        """Whether an `await` takes the result of this instruction at once."""
        return self.steps[index + 1].name == "GET_AWAITABLE"

    def end_of_await(self, index: int) -> int:
        """The instruction that finds the result on the stack, for the `await` that begins here."""
        while self.steps[index].name not in ("SEND", "YIELD_FROM"):
            index += 1
        end = self.steps[index].target or index + 1
        return end + 1 if self.steps[end].name == "END_SEND" else end


def size(code: CodeType) -> int:
    """In bytes. The time that it takes to decode grows with it."""
    return len(code.co_code)


def is_jump(raw: dis.Instruction) -> bool:
    return raw.opcode in dis.hasjrel or raw.opcode in dis.hasjabs


def _decode(code: CodeType, raws: Sequence[dis.Instruction]) -> list[Instruction]:
    starts, line = dict(dis.findlinestarts(code)), code.co_firstlineno
    steps: list[Instruction] = []
    for raw in raws:
        line = starts.get(raw.offset) or line
        if raw.opname in _CALLS:
            has_keywords = raw.opname.endswith("_KW") or steps[-1].raw.opname == "KW_NAMES"
            steps.append(Instruction("CALL", steps.pop().value if has_keywords else (), raw, line))
            steps[-1].operands = _CALLS[raw.opname] + (raw.arg or 0)
        elif raw.opname not in _IDLE:
            steps.extend(Instruction(name, value, raw, line) for name, value in _meanings(code, raw))
    return steps


def _meanings(code: CodeType, raw: dis.Instruction) -> Iterator[tuple[str, Any]]:
    name = raw.opname
    if name in _PAIRS:
        yield from zip(_PAIRS[name], raw.argval)
    elif name == "RETURN_CONST":
        yield "LOAD_CONST", raw.argval
        yield "RETURN_VALUE", None
    elif name in _WITH_FIXED_VALUE:
        yield _WITH_FIXED_VALUE[name]
    elif name.startswith("POP_JUMP_"):
        yield "POP_JUMP_IF_" + name.partition("_IF_")[2], None
    else:
        yield _operator(raw) or (_RENAMED.get(name, name), _value(code, raw))


def _operator(raw: dis.Instruction) -> tuple[str, Any] | None:
    family, _, operation = raw.opname.partition("_")
    if raw.opname == "BINARY_OP":
        return "BINARY_OP", raw.argrepr
    if family == "BINARY" and operation in _OLD_OPERATORS:
        return "BINARY_OP", _OLD_OPERATORS[operation]
    if family == "INPLACE":
        return "BINARY_OP", _OLD_OPERATORS[operation] + "="
    return _OLD_COMPARISONS.get(raw.argval) if raw.opname == "COMPARE_OP" else None


def _value(code: CodeType, raw: dis.Instruction) -> Any:
    if raw.opname == "KW_NAMES":
        return code.co_consts[raw.arg or 0]
    if raw.opname == "LOAD_COMMON_CONSTANT":
        return dis._common_constants[raw.arg]  # type: ignore[attr-defined]
    if raw.opname == "LOAD_SPECIAL":
        return raw.argrepr
    if raw.opname in ("IS_OP", "CONTAINS_OP"):
        return bool(raw.arg)
    return raw.argval


_decoded: dict[int, Decoded] = {}  # by id, since code objects from different files can be equal


def decode(code: CodeType) -> Decoded:
    if id(code) not in _decoded:
        _decoded[id(code)] = Decoded(code)
    return _decoded[id(code)]
