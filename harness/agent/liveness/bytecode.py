"""What a piece of code mentions, read from its instructions."""

from __future__ import annotations

import dis
import sys
from types import CodeType

from ..frames import value_stacks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

EVERY_NAME = "*"
_SHIFTS = {"LOAD_SUPER_ATTR": 2, "LOAD_GLOBAL": sys.version_info >= (3, 11), "LOAD_ATTR": sys.version_info >= (3, 12)}
_NAMED, _CONSTANT = set(dis.hasname), set(dis.hasconst)
_SKIPPED = ("CACHE", "EXTENDED_ARG", "PUSH_NULL", "PRECALL", "NOP")
_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD")
_SIMPLE = ("LOAD_FAST", "LOAD_DEREF", "LOAD_CONST", "LOAD_GLOBAL", "LOAD_NAME", "LOAD_SMALL_INT")
_FAILING = ("RAISE_VARARGS", "BINARY_SUBSCR", "BINARY_TRUE_DIVIDE", "BINARY_FLOOR_DIVIDE", "DELETE_SUBSCR")
_FAILING_OPERATORS = {at for at, (_, sign) in enumerate(getattr(dis, "_nb_ops", ())) if sign in ("/", "//", "[]")}


class Mentions:
    def __init__(self, code: CodeType) -> None:
        self.chains: set[tuple[str, ...]] = set()  # a global, and the attributes that follow it directly
        self.own: set[str] = set()  # attributes of `self`
        self.names: set[str] = set()  # attributes of anything else
        self.imports: set[tuple[int, str]] = set()  # the level and the name
        self.inner = [constant for constant in code.co_consts if type(constant) is CodeType]
        self.computes_names = False
        steps = _steps(code)
        operations = {operation for operation, _ in steps}
        self.returns = not operations.isdisjoint(("RETURN_VALUE", "RETURN_CONST"))
        self.may_fail = not operations.isdisjoint(_FAILING) or any(
            operation == "BINARY_OP" and argument in _FAILING_OPERATORS for operation, argument in steps
        )
        for text in code.co_consts if "format" in code.co_names or "format_map" in code.co_names else ():
            self.names.update(_attributes_in(text) if type(text) is str else ())
        at = 0
        while at < len(steps):
            at = self._read(steps, at, code.co_name in ("__getattr__", "__getattribute__"))

    def _read(self, steps: list[tuple[str, Any]], at: int, delegates: bool) -> int:
        """Take in the step at this place, and return the next place."""
        (operation, name), end = steps[at], _past_attributes(steps, at + 1)
        if operation in ("LOAD_GLOBAL", "LOAD_NAME") and name == "getattr":
            self._read_getattr(steps, end, delegates)
        elif operation in ("LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL", "DELETE_GLOBAL"):
            self.chains.add(tuple(name for _, name in steps[at:end]))
            return end
        elif operation == "SELF" and steps[at + 1][0] in (*_ATTRIBUTES, "STORE_ATTR", "DELETE_ATTR"):
            self.own.add(EVERY_NAME if steps[at + 1][1] == "__dict__" else steps[at + 1][1])
            return at + 2
        elif operation == "IMPORT_NAME":
            self.imports.add((steps[at - 2][1] if type(steps[at - 2][1]) is int else 0, name))
        elif operation == "MATCH_CLASS":
            self.computes_names = True
        elif operation.endswith("_ATTR") or operation in ("LOAD_METHOD", "IMPORT_FROM"):
            self.names.add(name)
        return at + 1

    def _read_getattr(self, steps: list[tuple[str, Any]], at: int, delegates: bool) -> None:
        receiver, after = steps[at][0], _past_attributes(steps, at + 1)
        (operation, name), *rest = steps[after : after + 3] or [("", "")]
        uses = [step for step, _ in rest if step not in _SIMPLE]
        is_plain = receiver in (*_SIMPLE, "SELF") and operation == "LOAD_CONST" and type(name) is str
        if is_plain and uses and uses[0].startswith("CALL"):
            self.names.add(name)
            self.chains.update([(steps[at][1], name)] if receiver == "LOAD_GLOBAL" and after == at + 1 else [])
        elif receiver == "SELF" and after == at + 1:
            self.own.add(EVERY_NAME)
        elif not delegates:  # there, the name is one that other code has mentioned
            self.computes_names = True


def _attributes_in(template: str) -> list[str]:
    """Such as `level` in "{0.level}"."""
    spaced = "".join(letter if letter.isalnum() or letter in "_." else " " for letter in template)
    return [name for word in spaced.split() for name in word.split(".")[1:]]


def _past_attributes(steps: list[tuple[str, Any]], at: int) -> int:
    while at < len(steps) and steps[at][0] in _ATTRIBUTES:
        at += 1
    return at


def _steps(code: CodeType) -> list[tuple[str, Any]]:
    """Operations with their names or constants. `dis.get_instructions` would take ten times as long."""
    raw, found, extension = code.co_code, [], 0
    targets = set(dis.findlabels(raw))  # type: ignore[arg-type]
    has_self = code.co_argcount > 0 and code.co_varnames[0] == "self"
    for offset in range(0, len(raw), 2):
        number = raw[offset]
        if not number:
            continue
        operation, argument = dis.opname[number], raw[offset + 1] | extension
        extension = argument << 8 if operation == "EXTENDED_ARG" else 0
        if offset in targets:  # what is on the stack here may come from elsewhere
            found.append(("LABEL", argument))
        if "LOAD_FAST" in operation:  # since 3.13, two can be in one instruction
            for index in divmod(argument, 16) if operation.count("FAST") == 2 else [argument]:
                found.append(("SELF" if has_self and index == 0 else "LOAD_FAST", index))
        elif number in _NAMED:
            found.append((operation, code.co_names[argument >> _SHIFTS.get(operation, 0)]))  # type: ignore[arg-type]
        elif operation not in _SKIPPED:
            found.append((operation, code.co_consts[argument] if number in _CONSTANT else argument))
    return found


_known: dict[CodeType, Mentions] = {}
_depths: dict[CodeType, dict[int, int]] = {}


def mentions(code: CodeType) -> Mentions:
    if code not in _known:
        _known[code] = Mentions(code)
    return _known[code]


def stack_depth(code: CodeType, instruction: int) -> int:
    """How many values lie on the stack at this instruction. Above them lies whatever was there before."""
    if sys.version_info < (3, 9):  # `finally` has no fixed depth
        return code.co_stacksize
    if code not in _depths:
        _depths[code] = value_stacks.depths(code, list(dis.get_instructions(code)))
    # In 3.11 a call counts its arguments as gone one instruction early. A frame may also point into a cache.
    before = [depth for offset, depth in sorted(_depths[code].items()) if offset <= instruction]
    return max(before[-2:], default=code.co_stacksize)
