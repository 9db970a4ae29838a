"""Live values, each with the things that must change before it does. None of the program's code runs for this."""

from __future__ import annotations

import gc
import operator
import threading
from collections import deque
from types import BuiltinMethodType, FunctionType, MemberDescriptorType, MethodDescriptorType, MethodType, ModuleType

from ...cpython import origins
from ...frames import naming
from ...wire.wait_kinds import SIGNALS
from .. import fields, waits
from ..fields import Field, LockedFile

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterable, Sequence

MISSING = object()
_SCALARS = (type(None), bool, int, float, str, bytes)
_CONTAINERS = (list, dict, set, deque)
_MOST_ITEMS, _MOST_KEYS = 200, 100_000
_OPERATORS: dict[str, Any] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "+": operator.add,
    "-": operator.sub,
    "/": operator.truediv,
    "//": operator.floordiv,
    "|": operator.or_,
    "&": operator.and_,
}
_OF_NUMBERS = {"*": operator.mul, "%": operator.mod}


class NotUnderstood(Exception):
    """The code does too much to be followed, or something that a poll does not."""


class Watch:
    """One thing that a loop looks at, as the kind and the subject of a wait for it."""

    def __init__(self, kind: str, subject: Any, signals: tuple[str, ...] = ()) -> None:
        self.kind, self.subject = kind, subject
        self.signals = signals or SIGNALS.get(kind, ())  # the methods that change it
        self.key = kind, subject.key if type(subject) in (Field, LockedFile) else id(subject)


class Value:
    def __init__(self, value: Any, sources: Iterable[Watch] = (), route: Iterable[Watch] = ()) -> None:
        self.value = value
        self.sources = tuple(sources)  # what it was read from, such as `ready` in `self.client.ready`
        self.route = tuple(route)  # what led there, such as `self.client`

    @property
    def is_known(self) -> bool:
        return self is not UNKNOWN and self is not PASSING

    @property
    def mark(self) -> object:
        """Equal for equal values."""
        kind = type(self.value)
        if kind is Items:
            return tuple(one.mark for one in self.value)
        if kind in (MethodType, BuiltinMethodType):
            return id(self.value.__self__)
        return (kind, self.value) if kind in (*_SCALARS, range) or is_path(self.value) else id(self.value)

    def leading_to(self, value: Any, *sources: Watch) -> Value:
        return Value(value, sources, self.sources + self.route)


class Items(tuple):  # type: ignore[type-arg]
    """The Values in a list, a tuple or a generator that the loop makes."""


UNKNOWN = Value(object())
PASSING = Value(object())  # it is not known either, and changes by itself: a clock, or a count of the rounds


def derived(value: Any, operands: Iterable[Value]) -> Value:
    operands = list(operands)
    sources = dict.fromkeys(watch for one in operands for watch in one.sources)
    return Value(value, sources, dict.fromkeys(watch for one in operands for watch in one.route))


def unknown(operands: Iterable[Value]) -> Value:
    return PASSING if any(one is PASSING for one in operands) else UNKNOWN


def of_field(field: Field, owner: Value) -> Value:
    return owner.leading_to(field.value, Watch("flag", field))


def is_of(value: object, *names: str) -> bool:
    """Whether its class, or a base of that, is one of these of the standard library."""
    return any(f"{kind.__module__}.{kind.__name__}" in names for kind in type(value).__mro__)


def stored(owner: Any, name: str) -> Any:
    """An attribute as it is stored in the object or its class, or MISSING."""
    if issubclass(type(owner), type):
        spaces = [naming.attribute(owner, "_member_map_") or {}, *map(vars, owner.__mro__)]  # an Enum's members first
    else:
        spaces = [_own_attributes(owner, name), *map(vars, type(owner).__mro__)]
    return next((space[name] for space in spaces if name in space), MISSING)


def spaces_of(owner: Any) -> list[dict[str, Any]]:
    """Its stored attributes. A thread-local object has some for each thread."""
    if not issubclass(type(owner), threading.local):
        return [naming.attributes(owner)]
    tables = [one for one in gc.get_referents(owner) if type(one) is dict]
    return [one for table in tables for key, one in list(table.items()) if type(key) is not str and type(one) is dict]


def _own_attributes(owner: Any, name: str) -> dict[str, Any]:
    """Of a thread-local object it is not known which values are whose. One that still retries has got nothing."""
    found = [space[name] for space in spaces_of(owner) if name in space]
    if any(one is None for one in found):
        return {name: None}
    return {name: found[0] if all(one is found[0] for one in found) else UNKNOWN} if found else {}


def attribute(owner: Value, name: str) -> Value:
    """One that is no property. Its value is MISSING if the object has none of that name yet."""
    subject, kind = owner.value, type(owner.value)
    found = stored(subject, name)
    if found is UNKNOWN or type(naming.of_class(subject, "__getattribute__")) is FunctionType:
        return UNKNOWN
    if kind is ModuleType:
        file = vars(subject).get("__file__")
        if type(file) is not str or origins.is_standard(file):
            return UNKNOWN if _base(found) in _CONTAINERS else owner.leading_to(found)  # the interpreter fills some
        return of_field(Field(fields.GLOBAL, vars(subject), name, found), owner)
    is_class = issubclass(kind, type)
    if naming.of_class(found, "__get__") and (is_class or name not in naming.attributes(subject)):
        is_a_class_method = type(found) is classmethod and type(found.__func__) is FunctionType
        if is_a_class_method or type(found) in (FunctionType, MethodDescriptorType, staticmethod):
            return owner.leading_to(found.__get__(None, subject) if is_class else found.__get__(subject, kind))
        if type(found) is not MemberDescriptorType or "__slots__" not in vars(found.__objclass__):
            return UNKNOWN
        found = MISSING
    if str(kind.__module__).partition(".")[0] in (*waits.PLUMBING, "weakref", "_weakrefset") or kind is Items:
        return UNKNOWN
    if found is MISSING and naming.of_class(subject, "__getattr__"):
        return UNKNOWN
    return of_field(Field(fields.ATTRIBUTE, subject, name, found), owner)


def _base(container: object) -> Any:
    """Its built-in class, if it is a container that is read as that class would read it."""
    base = next((one for one in (*_CONTAINERS, tuple, frozenset) if issubclass(type(container), one)), None)
    reading = ("__len__", "__iter__", "__getitem__", "__contains__", "__bool__")
    return None if any(type(naming.of_class(container, name)) is FunctionType for name in reading) else base


def _reading(container: Value, value: Any, key: object = fields.ANY) -> Value:
    if _base(container.value) not in _CONTAINERS:
        return derived(value, [container])
    return container.leading_to(value, Watch("flag", Field(fields.ITEMS, container.value, key)))


def length(of: Value) -> Value:
    base = _base(of.value)
    if base:
        return _reading(of, base.__len__(of.value))
    return derived(len(of.value), [of]) if type(of.value) in (str, bytes) else UNKNOWN


def items(of: Value, *, values: bool = False) -> Value:
    """What it gives when it is iterated over, as Items. With `values`, those of a dictionary."""
    if type(of.value) is Items:
        return of
    if type(of.value) is range and not of.value:
        return derived(Items(), [of])
    base = _base(of.value)
    if not base or base.__len__(of.value) > _MOST_ITEMS:
        return unknown([of])
    whole = _reading(of, None)
    found = list(dict.values(of.value) if values else base.__iter__(of.value))
    return derived(Items(derived(one, [whole]) for one in found), [whole])


def item(container: Value, key: Value, default: Value | None = None) -> Value:
    """Without a default, its value is MISSING if a dictionary lacks the key."""
    base = _base(container.value)
    if base not in (list, tuple, deque, dict) or not _is_plain(key.value):
        return UNKNOWN
    if not (_has_plain_keys(container.value, base) if base is dict else type(key.value) is int):
        return UNKNOWN
    try:
        found = (
            dict.get(container.value, key.value, MISSING)
            if base is dict
            else base.__getitem__(container.value, key.value)
        )
    except (LookupError, TypeError):
        return UNKNOWN
    if type(found) is Value:  # one of Items
        return found
    if found is MISSING and (not default.is_known if default else naming.of_class(container.value, "__missing__")):
        return UNKNOWN
    name = key.value if base is dict and type(key.value) in _SCALARS else fields.ANY
    read = _reading(container, default.value if found is MISSING and default else found, name)
    return Value(read.value, read.sources, read.route + key.sources + key.route)


def truth(of: Value) -> Value:
    if not of.is_known:
        return of
    if type(_as_a_number(of.value)) in _SCALARS:
        return derived(bool(_as_a_number(of.value)), [of])
    if _base(of.value):
        size = length(of)
        return derived(bool(size.value), [size])
    decides = naming.of_class(of.value, "__bool__") or naming.of_class(of.value, "__len__")
    return UNKNOWN if decides else derived(True, [of])


def _is_plain(value: Any) -> bool:
    """Comparing it runs none of the program's code, and it holds nothing that could change."""
    if type(value) in (tuple, frozenset):
        return len(value) <= _MOST_ITEMS and all(map(_is_plain, value))
    compares, hashes = naming.of_class(value, "__eq__"), naming.of_class(value, "__hash__")
    differs = naming.of_class(value, "__ne__")
    is_simple = any(compares is kind.__eq__ and differs is kind.__ne__ for kind in (object, *_SCALARS))
    is_marker = value is UNKNOWN.value or value is PASSING.value
    return is_simple and not is_marker and (type(hashes) is not FunctionType or hashes.__module__ == "enum")


def _has_plain_keys(container: Any, base: Any) -> bool:
    """A look-up compares the key with those that have the same hash."""
    if base.__len__(container) > _MOST_KEYS:
        return False
    keys = list(base.__iter__(container))
    return set(map(type, keys)) <= {str, int} or (len(keys) <= _MOST_ITEMS and all(map(_is_plain, keys)))


def _contains(wanted: Value, container: Value) -> Value:
    base = _base(container.value)
    if not _is_plain(wanted.value) or (base in (dict, set) and not _has_plain_keys(container.value, base)):
        return UNKNOWN
    if base in (dict, set) and type(wanted.value) in _SCALARS:
        read = _reading(container, base.__contains__(container.value, wanted.value), wanted.value)
        return Value(read.value, read.sources, read.route + wanted.sources + wanted.route)
    every = items(container)
    if not every.is_known or not all(_is_plain(one.value) for one in every.value):
        return UNKNOWN
    return derived(any(one.value == wanted.value for one in every.value), [wanted, every, *every.value])


def operate(sign: str, operands: Sequence[Value]) -> Value:
    """`sign` is as `cpython.moves.operator` gives it."""
    if sign == ",":
        return Value(Items(operands))
    if not operands or not all(one.is_known for one in operands):
        return unknown(operands)
    first, last = operands[0], operands[-1]
    if sign in ("not", "not in"):
        opposite = truth(first) if sign == "not" else _contains(first, last)
        return derived(not opposite.value, [opposite]) if opposite.is_known else opposite
    if sign in ("is", "is not"):
        return derived((first.value is last.value) == (sign == "is"), operands)
    if sign in ("in", "[]"):
        return _contains(first, last) if sign == "in" else item(first, last)
    return _calculate(sign, operands)


def _calculate(sign: str, operands: Sequence[Value]) -> Value:
    given = [_as_a_number(one.value) for one in operands]
    if sign in ("+", "+=") and all(type(one) is Items for one in given):
        return derived(Items(given[0] + given[1]), operands)
    if sign in ("format", "join"):
        is_text = all(type(one) in (str, int) or is_path(one) for one in given)
        return derived("".join(map(str, given)), operands) if is_text else UNKNOWN
    operators = {**_OPERATORS, **_OF_NUMBERS} if all(type(one) in (int, float) for one in given) else _OPERATORS
    function = operators.get(sign) or operators.get(sign[:-1])  # `+=` too
    is_comparison = sign in ("==", "!=") and all(map(_is_plain, given))
    if function and (is_comparison or all(type(one) in _SCALARS or is_path(one) for one in given)):
        try:
            return derived(function(*given), operands)
        except (TypeError, ArithmeticError):
            pass
    return UNKNOWN


def _as_a_number(value: Any) -> Any:
    return int.__int__(value) if is_of(value, "enum.IntFlag", "enum.IntEnum") else value


def is_path(value: object) -> bool:
    return type(value).__name__ == "PosixPath" and str(type(value).__module__).startswith("pathlib")
