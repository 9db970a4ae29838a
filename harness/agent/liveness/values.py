"""What the analysis knows of a value, and the operators that it understands.

A value is the program's own object, or stands for all the values of one kind. A *scalar* is a number, a text or None:
using one runs no code of the program, and dropping one finalizes nothing.
"""

from __future__ import annotations

import _operator

from ..wire.liveness import NotUnderstood

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Symbol:
    """Stands for a value. Two with the same `parts` stand for the same."""

    def __init__(self, *parts: Any) -> None:
        self.parts = parts


class Method(Symbol):
    """A function, and the object that it is bound to."""


class Exit(Symbol):
    """What leaves the `with` block on a lock or a Condition."""


class Raised(Symbol):
    """An exception of this class, on its way to a handler."""


FLOAT = Symbol("any float")
NUMBER = Symbol("any float, or an integer that grows only in small steps, and so always fits a float")
SCALAR = Symbol("any scalar")
COUNTER = Symbol("an itertools.count")
EMPTY = Symbol("an empty place on the stack")
OPAQUE = Symbol("something that was on the stack before the loop, and must stay there")

_SMALL = 1 << 64
_OTHER_SCALARS = (str, bytes, type(None))
_ARITHMETIC = {
    "+": _operator.add,
    "-": _operator.sub,
    "*": _operator.mul,
    "/": _operator.truediv,
    "//": _operator.floordiv,
    "%": _operator.mod,
}
_COMPARISONS = {
    "==": _operator.eq,
    "!=": _operator.ne,
    "<": _operator.lt,
    "<=": _operator.le,
    ">": _operator.gt,
    ">=": _operator.ge,
}


def has_type(value: object, *kinds: type) -> bool:
    """Exactly. `in` and `isinstance` could run the code of a metaclass or a property."""
    return any(type(value) is kind for kind in kinds)


def is_symbol(value: object) -> bool:
    return has_type(value, Symbol, Method, Exit, Raised)


def kind_of(value: Any) -> Symbol | None:
    """The narrowest of FLOAT, NUMBER and SCALAR that includes it."""
    if value is FLOAT or type(value) is float:
        return FLOAT
    if value is NUMBER or (has_type(value, int, bool) and abs(value) < _SMALL):
        return NUMBER
    if value is SCALAR or has_type(value, int, *_OTHER_SCALARS):
        return SCALAR
    return None


def is_number(value: object) -> bool:
    return kind_of(value) in (FLOAT, NUMBER)


def key(value: Any) -> Any:
    """Equal for values that are the same, and safe to hash."""
    if is_symbol(value):
        return (type(value), *map(key, value.parts))
    return (type(value), value) if kind_of(value) else id(value)


def join(one: Any, other: Any) -> Any:
    """The narrowest value that includes both scalars."""
    kinds = {kind_of(one), kind_of(other)}
    if None in kinds:
        raise NotUnderstood("it would store or replace an object that is no scalar")
    if key(one) == key(other):
        return one
    return next(kind for kind in (SCALAR, NUMBER, FLOAT) if kind in kinds)


def includes(wide: Any, value: Any) -> bool:
    if kind_of(wide) and kind_of(value):
        return bool(key(join(wide, value)) == key(wide))
    return bool(key(wide) == key(value))


def arithmetic(sign: str, left: Any, right: Any) -> Any:
    """Only what cannot raise."""
    sign = sign.rstrip("=")
    if sign not in _ARITHMETIC or not is_number(left) or not is_number(right):
        raise NotUnderstood(f"the operator {sign} on these values")
    divides = sign in ("/", "//", "%")
    if divides and (is_symbol(right) or not right):
        raise NotUnderstood("a division that may be by zero")
    if not is_symbol(left) and not is_symbol(right):
        return _ARITHMETIC[sign](left, right)
    if FLOAT in (kind_of(left), kind_of(right)):
        return FLOAT
    if divides or (sign != "*" and not (is_symbol(left) and is_symbol(right))):
        return NUMBER
    raise NotUnderstood("a number that may grow until it overflows")


def compare(sign: str, left: Any, right: Any) -> Any:
    are_scalars = kind_of(left) and kind_of(right)
    if not (is_number(left) and is_number(right)) and not (sign in ("==", "!=") and are_scalars):
        raise NotUnderstood(f"the comparison {sign} of these values")
    if has_type(left, bytes) or has_type(right, bytes) or left is SCALAR or right is SCALAR:
        raise NotUnderstood("a comparison that may give a BytesWarning")
    return NUMBER if is_symbol(left) or is_symbol(right) else _COMPARISONS[sign](left, right)


def is_same(left: Any, right: Any) -> bool | None:
    """The result of `is`; None if it could be either."""
    for one, other in ((left, right), (right, left)):
        if one is None and other is not SCALAR:
            return other is None
    if kind_of(left) and kind_of(right):
        are_truth_values = has_type(left, bool) and has_type(right, bool)
        return left is right if are_truth_values else None
    return None if is_symbol(left) or is_symbol(right) else left is right
