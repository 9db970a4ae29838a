"""The user's code that the interpreter or a library may call, although no running code names it."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import sys
from functools import partial
from types import FunctionType, MethodType

from ..cpython import origins
from ..cpython.expressions import outline
from ..deferred_signals import programs_handler
from ..frames import naming, stacks
from ..hooks import threads
from ..originals import Real
from ..wire.wait_kinds import SIGNALS
from .fields import Field

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, Collection, Mapping

    from ..frames.census import Census

_SIGNALLING_METHODS = {method for kind, methods in SIGNALS.items() if kind != "flag" for method in methods}
_HARNESS = __file__.rsplit("/", 3)[0] + "/"
CONSTRUCTORS = ("__new__", "__init__")
_CALL_NOTHING = ("builtins", "threading", "abc", "typing", "enum")  # as the base of a class of the user's


def code_of(value: Any) -> CodeType | None:
    function = value.__func__ if type(value) is MethodType else value
    return function.__code__ if type(function) is FunctionType else None


def file_of(code: CodeType, space: Mapping[str, Any]) -> str:
    """Generated code, such as a dataclass's methods, belongs to the module whose globals it has."""
    is_generated = code.co_filename.startswith("<") and not origins.is_standard(code.co_filename)
    return str(space.get("__file__", code.co_filename)) if is_generated else code.co_filename


def is_users_file(file: str) -> bool:
    """The harness's own plugin is no code of the user's, even where it runs from a checkout."""
    return not origins.is_installed(file) and not file.startswith(_HARNESS)


def is_users(value: Any) -> bool:
    code, function = code_of(value), value.__func__ if type(value) is MethodType else value
    return code is not None and is_users_file(file_of(code, function.__globals__)) and not stacks.is_ours(code)


def signal_handlers() -> list[Any]:
    """Those that are written in Python, be they the user's or a library's."""
    return [one for one in map(programs_handler, range(1, _signal.NSIG)) if code_of(one)]


def users_handlers() -> list[Any]:
    """All that do not begin in a library's Python code. One may be a `partial`, or the `put` of a queue."""
    every = [programs_handler(number) for number in range(1, _signal.NSIG)]
    return [one for one in every if callable(one) and (is_users(_called(one)) or not code_of(_called(one)))]


def _called(handler: Any) -> Any:
    inner = handler.func if type(handler) is partial else handler
    return inner if code_of(inner) else naming.of_class(inner, "__call__")


def handlers_of(watched: list[Any]) -> list[Any]:
    """The handlers that belong to one of these objects, or to the owner of one of these fields."""
    owners = {id(one.owner if type(one) is Field else one) for one in watched}
    found = signal_handlers()
    return [one for one in found if id(one.__self__ if type(one) is MethodType else one.__globals__) in owners]


def _raises(handler: object) -> bool:
    code = code_of(handler)
    return code is not None and is_users(handler) and outline(code).raises


def expects_an_interruption() -> bool:
    """The program expects an alarm, or raises on a signal that is no request to stop."""
    numbers = set(range(1, _signal.NSIG)) - {_signal.SIGINT, _signal.SIGTERM}
    alarm = programs_handler(_signal.SIGALRM)
    is_fatal = not callable(alarm) and _signal.getitimer(_signal.ITIMER_REAL)[0] > 0
    return is_fatal or is_users(alarm) or any(_raises(programs_handler(one)) for one in numbers)


def may_interrupt_main() -> bool:
    """The program expects an alarm, or has a handler that ends the main thread's wait by raising."""
    return expects_an_interruption() or any(map(_raises, signal_handlers()))


def has_native_threads() -> bool:
    try:
        return len(Real.listdir("/proc/self/task")) > len(sys._current_frames())
    except OSError:
        return True


def _has_a_framework(kind: type) -> bool:
    """One of its bases comes from a library, which may call the methods of its subclasses by any route."""
    modules = [str(vars(base).get("__module__", "builtins")) for base in kind.__mro__[1:]]
    files = [naming.attribute(sys.modules.get(name), "__file__") for name in modules if name not in _CALL_NOTHING]
    return any(type(file) is str and origins.is_installed(file) for file in files)


def unnamed_methods(kind: Any) -> list[Any]:
    """Those that a class of the user's defines for the interpreter or a framework to call."""
    getters = [one.fget for one in vars(kind).values() if type(one) is property and is_users(one.fget)]
    methods = {name: one for name, one in vars(kind).items() if is_users(one) and name not in CONSTRUCTORS}
    everything = bool(methods) and _has_a_framework(kind)
    return getters + [method for name, method in methods.items() if everything or name[:2] == "__"]


class Registered:
    """It counts references, so it must be made before the snapshot has taken hold of any function."""

    def __init__(self, census: Census) -> None:
        self._census = census
        self._handed = _handed_on(list(filter(_may_be_a_callback, census.of([FunctionType, MethodType]))))
        self.codes = set(map(code_of, self._handed))

    def find(self, started: Collection[CodeType], awaited: Collection[int]) -> list[Any]:
        """The functions that have been handed to somebody, and the objects that have finalizers or serve a framework.

        A function that is `started`, as the job of a thread or a task, was handed over only for that. `awaited` has
        the ids of the objects that are waited for, whose own methods may have been handed on too.
        """
        jobs = {code for record in [*threads.ended, *threads.by_ident.values()] for code, _ in record.codes[:2]}
        handed = [one for one in self._handed if code_of(one) not in started]
        handed = [one for one in handed if type(one) is MethodType or code_of(one) not in jobs]
        signals = [one for one in self._census.of([MethodType]) if id(one.__self__) in awaited and _is_a_signal(one)]
        writers = [(naming.of_class(stream, "write"), stream) for stream in (sys.stdout, sys.stderr)]
        streams = [MethodType(write, stream) for write, stream in writers if is_users(write)]
        logs = self._census.of([kind for kind in self._census.kinds if _keeps_log_records(kind)])
        streams += [MethodType(naming.of_class(one, "emit"), one) for one in logs]
        return [*handed, *signals, *streams, *self._census.of(list(filter(_is_called_unseen, self._census.kinds)))]


def _may_be_a_callback(function: object) -> bool:
    return is_users(function) and getattr(code_of(function), "co_name", "") != "<module>"


def _keeps_log_records(kind: type) -> bool:
    """Any code that logs may fill the queue or the buffer of such a handler."""
    return vars(kind).get("__module__") == "logging.handlers" and hasattr(kind, "emit")


def _is_a_signal(method: object) -> bool:
    return getattr(code_of(method), "co_name", "") in _SIGNALLING_METHODS


def _handed_on(functions: list[Any]) -> list[Any]:
    """The bound methods, and the functions that something holds besides the module or class that defines them."""
    functions.append(_HeldOnce.method)
    counts = list(map(sys.getrefcount, functions))
    return [
        one for one, count in zip(functions, counts) if type(one) is MethodType or _is_inner(one) or count > counts[-1]
    ]


def _is_inner(function: FunctionType) -> bool:
    """Such a function is alive only because something has been given it."""
    return function.__qualname__.rpartition(".")[0].endswith("<locals>") or function.__name__ == "<lambda>"


def may_be_a_test(value: Any) -> bool:
    """pytest holds the functions of a test module, and calls none of them while a test is running."""
    return type(value) is FunctionType and "@pytest_ar" in value.__globals__ and not _is_inner(value)


class _HeldOnce:
    def method(self) -> None:
        """Only its class holds this, so it shows how many references that makes."""


def _is_called_unseen(kind: type) -> bool:
    methods = {name for base in kind.__mro__ for name, one in vars(base).items() if is_users(one)}
    return "__del__" in methods or (bool(methods) and _has_a_framework(kind))
