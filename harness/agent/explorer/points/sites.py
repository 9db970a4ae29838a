"""Read from bytecode where a thread may touch something shared. These are the places where a switch may fall.

Each gets a key: the name of the attribute, variable or container that it touches. Keys only steer the search towards
likely conflicts. A site is a switch point whatever its key, so a wrong guess costs schedules, not correctness.

The sites found here are exactly those of replay format 1, so their set must not change. `opcodes.py` adds the rest.
"""

from __future__ import annotations

import builtins
import dis
import sys

from ...cpython.instructions import Decoded
from ..core.operations import CALLS, FOR_LAP, LOOPS, READS, WHILE_LAP, WRITES, Site

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, Container, Dict, Iterator, List, Tuple

    Facts = List[Tuple[Any, ...]]  # offset, key, verb, lap, line, and what `operands.py` adds
    Identity = Tuple[str, int, str, bytes, Tuple[str, ...], Tuple[str, ...]]
    Table = Dict[int, Site]

_MUTATORS = """
    add append appendleft clear close discard extend extendleft insert move_to_end pop popitem popleft put put_nowait
    get_nowait read readline remove reverse rotate seek send set setdefault sort truncate update write
    __setitem__ __delitem__ __setattr__ __next__ next setattr delattr heappush heappop insort
""".split()  # noqa: SIM905
_PURE = ("isinstance", "issubclass", "range", "super", "type", "id", "callable", "int", "float", "object", "abs")
_BUILTINS = frozenset(dir(builtins))
_VARIABLES = ("GLOBAL", "NAME", "DEREF")
_CALLS = ("CALL", "CALL_KW", "CALL_METHOD", "CALL_FUNCTION", "CALL_FUNCTION_KW", "CALL_FUNCTION_EX")
_LOOK_INSIDE = """
    TO_BOOL UNARY_NOT UNPACK_SEQUENCE UNPACK_EX LIST_EXTEND SET_UPDATE DICT_UPDATE DICT_MERGE FORMAT_VALUE FORMAT_SIMPLE
    CONVERT_VALUE BUILD_LIST_UNPACK BUILD_TUPLE_UNPACK BUILD_SET_UNPACK BUILD_MAP_UNPACK MATCH_SEQUENCE MATCH_MAPPING
""".split()  # noqa: SIM905


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def identity(code: CodeType) -> Identity:
    kinds = tuple([type(constant).__name__ for constant in code.co_consts])
    return code.co_filename, code.co_firstlineno, code.co_name, code.co_code, code.co_names, kinds


def function_of(file: str, name: str) -> str:
    """The same on every machine, and when lines move."""
    return f"{file.rpartition('/')[2]}:{name}"


def table(of: Identity, facts: Facts) -> Table:
    function, found = function_of(of[0], of[2]), {}
    for offset, key, verb, lap, line, instruction, subject_at in facts:
        site = found[offset] = Site(hash((of[:3], offset)), sys.intern(key), verb, lap, of[0], line, instruction)
        site.function, site.offset, site.subject_at = function, offset, subject_at
    return found


def _key(expression: str) -> str:
    return expression.rpartition(".")[2]


def _effect(step: dis.Instruction) -> int:
    if step.opname == "PRECALL":  # 3.11 books a call's arguments here
        return 0
    if step.opname == "CALL":
        return -(step.arg or 0) - 1
    try:
        return dis.stack_effect(step.opcode, step.arg, **({"jump": False} if sys.version_info >= (3, 8) else {}))
    except ValueError:
        return 0


def _call(operands: list[str]) -> tuple[str, str] | None:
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
        self._stack = [""] * 8
        self._aliases: dict[str, str] = {}
        self._constructs = code.co_name in ("__init__", "__new__", "__post_init__")

    def take(self, step: dis.Instruction) -> tuple[str, str] | None:
        """The key and the verb, if the instruction is a site."""
        effect, stack = _effect(step), self._stack
        stack[:0] = [""] * (8 - effect - len(stack))
        found, pushed = self._interpret(step, stack[-(1 - min(effect, 0)) :])
        stack[len(stack) + min(effect, 0) :] = [""] * effect
        stack[len(stack) - len(pushed) :] = pushed
        self._after_constant = step.opname in ("LOAD_CONST", "LOAD_SMALL_INT")
        return found

    def _interpret(self, step: dis.Instruction, operands: list[str]) -> tuple[tuple[str, str] | None, list[str]]:
        name, argument, top = step.opname, step.argval, self._stack[-1]
        action, _, subject = name.partition("_")
        verb = READS if action == "LOAD" else WRITES
        if name == "STORE_FAST":
            self._aliases[argument] = top if top and top != argument else argument
        elif action == "LOAD" and subject.startswith("FAST"):
            loaded = [self._aliases.get(one) or one for one in (argument if type(argument) is tuple else [argument])]
            self._locals.update(loaded)
            return None, loaded
        elif action in ("LOAD", "STORE", "DELETE") and subject in _VARIABLES:
            is_builtin = subject != "DEREF" and argument in _BUILTINS and argument not in self._variables
            steady = verb == READS and (is_builtin or argument in ("self", "__class__"))
            return None if steady else (argument, verb), [argument] * (verb == READS)
        elif name == "LOAD_METHOD" or (name == "LOAD_ATTR" and _effect(step)):
            return None, [f"{top or '?'}.{argument}", ""]
        elif subject == "ATTR":
            unpublished = verb == WRITES and self._constructs and top == "self"
            return ("" if unpublished else argument, verb), [f"{top}.{argument}"] * (verb == READS)
        elif (subject in ("SUBSCR", "SLICE") and action != "BUILD") or (name == "BINARY_OP" and step.argrepr == "[]"):
            container = self._stack[-3 if subject == "SLICE" else -2]
            if action == "BINARY":
                return (_key(container), READS), [container and f"{container}[]"]
            return (_key(container), WRITES), []
        elif name == "CONTAINS_OP" or (name == "COMPARE_OP" and argument in ("in", "not in")) or name == "FOR_ITER":
            return (_key(top), READS), [""]
        elif name in _CALLS:
            found = _call(operands)
            view = next((one for one in operands if one.endswith((".items", ".values", ".keys"))), "")
            return found, [view.rpartition(".")[0]]
        elif name in ("DUP_TOP", "COPY"):
            return None, [self._stack[-min(step.arg or 1, 8)]]
        elif name == "DUP_TOP_TWO":
            return None, self._stack[-2:]
        elif name == "SWAP" and argument <= 8:
            return None, [top, *self._stack[-argument + 1 : -1], self._stack[-argument]]
        elif name in ("ROT_TWO", "ROT_THREE"):
            return None, [top, *self._stack[-2 if name == "ROT_TWO" else -3 : -1]]
        elif action in ("BINARY", "INPLACE", "COMPARE") and argument not in ("is", "is not"):
            return None if self._after_constant else self._looks_into(self._stack[-2:]), [""]
        elif name in _LOOK_INSIDE or name.endswith(("IF_TRUE", "IF_FALSE", "_OR_POP")):
            return self._looks_into([top]), [""] * (_effect(step) + 1)
        elif action in ("BUILD", "UNARY", "COMPARE", "IS"):
            return None, [""]
        return None, []

    def _looks_into(self, operands: list[str]) -> tuple[str, str] | None:
        """A local variable may hold a shared container. Any other operand has just come from a site."""
        return next(((_key(one), CALLS) for one in operands if one in self._locals), None)


_latest: list[Any] = [None]


def decoded(code: CodeType) -> Decoded:
    """Several readers go through one function after another."""
    latest = _latest[0]
    if latest is None or latest.code is not code:
        latest = _latest[0] = Decoded(code)
    return latest  # type: ignore[no-any-return]


def instructions(code: CodeType) -> Iterator[tuple[dis.Instruction, dis.Instruction, int]]:
    """Each with its line, behind the one that gets its event: a prefix that widens the argument, or itself."""
    lines, line, prefix = dict(dis.findlinestarts(code)), code.co_firstlineno, None
    for step in decoded(code).raw:
        line, first = lines.get(step.offset) or line, prefix or step
        prefix = first if step.opname == "EXTENDED_ARG" else None
        if not prefix:
            yield first, step, line


def analyse(code: CodeType, variables: Container[str]) -> Facts:
    """`variables` are the globals of its module, which may hide a built-in name."""
    steps, reader, facts = list(instructions(code)), _Reader(code, variables), []
    for_loops = {first.offset for first, step, _ in steps if step.opname == "FOR_ITER"}
    for first, step, line in steps:
        found, lap = reader.take(step), FOR_LAP * (step.opname == "FOR_ITER")
        jumps_back = "JUMP" in step.opname and "NO_INTERRUPT" not in step.opname and step.argval <= step.offset
        if jumps_back and step.argval not in for_loops:
            found, lap = ("", LOOPS), WHILE_LAP
        if found:
            facts.append((first.offset, *found, lap, line))
    return facts
