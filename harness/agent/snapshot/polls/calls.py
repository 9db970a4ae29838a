"""A call that a loop makes, with its live arguments, and the exceptions that calls raise."""

from __future__ import annotations

from types import BuiltinMethodType, FunctionType, MethodType

from ...cpython import origins
from ...frames import naming, stacks
from ...hooks import patching
from . import values
from .values import UNKNOWN, Value

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Mapping, Sequence


def is_standard(function: object) -> bool:
    """It is built in, or the standard library's, or the agent's wrapper of such a function."""
    if type(function) is not FunctionType:
        return True
    return origins.is_standard(function.__code__.co_filename) or stacks.is_ours(function.__code__)


class Call:
    def __init__(self, callee: Value, arguments: Sequence[Value], keywords: Mapping[str, Value], ident: int) -> None:
        self.callee, self.arguments, self.keywords = callee, arguments, keywords
        self.ident = ident  # of the thread that makes it
        function = callee.value.__wrapped__ if type(callee.value) is patching.BuiltinWrapper else callee.value
        calling = naming.of_class(function, "__call__")
        if type(calling) is FunctionType and not issubclass(type(function), type):
            function = MethodType(calling, function)
        self.receiver = function.__self__ if type(function) in (MethodType, BuiltinMethodType) else None
        self.function = function.__func__ if type(function) is MethodType else function
        is_named = type(self.function) in (FunctionType, BuiltinMethodType, type)
        self.name: str = self.function.__name__ if is_named else ""
        self.module = str(self.function.__module__) if is_named else ""

    @property
    def is_standard(self) -> bool:
        return bool(self.name) and is_standard(self.function)

    def argument(self, place: int, *names: str, default: object = None) -> Value:
        if place < len(self.arguments):
            return self.arguments[place]
        return next((self.keywords[name] for name in names if name in self.keywords), Value(default))

    @property
    def gives_up(self) -> bool:
        """It has a timeout, or is told not to block."""
        if self.name.endswith("_nowait"):
            return True
        if self.name not in ("acquire", "get", "put"):
            return self.argument(0, "timeout").value is not None
        first = 1 if self.name == "put" else 0
        blocks, seconds = self.argument(first, "block", "blocking", default=True), self.argument(first + 1, "timeout")
        has_timeout = seconds.value is not None and not (type(seconds.value) in (int, float) and seconds.value < 0)
        return has_timeout or values.truth(blocks).value is False


class Failure:
    """The exception that an attempt raises as long as the watched thing stays as it is."""

    def __init__(self, kind: type, because: Value, errno: int = 0) -> None:
        self.kind, self.because, self.errno = kind, because, errno


ACCIDENT = Failure(Exception, UNKNOWN)  # whatever a call may raise that is not followed
ON_PURPOSE = Failure(Exception, UNKNOWN)  # of a `raise` statement whose class is not known


def spread(given: list[Value]) -> tuple[list[Value], dict[str, Value]] | None:
    """The arguments of a call with `*`, and perhaps `**`."""
    arguments, keywords = values.items(given[0]), given[1].value if given[1:] else {}
    if not arguments.is_known or type(keywords) is not dict:
        return None
    return list(arguments.value), {name: Value(one) for name, one in keywords.items()}


def is_exception(kind: Any) -> bool:
    return issubclass(type(kind), type) and BaseException in kind.__mro__


def is_suppress(kind: Any) -> bool:
    return (
        type(kind) is not FunctionType
        and issubclass(type(kind), type)
        and (kind.__module__, kind.__name__) == ("contextlib", "suppress")
    )
