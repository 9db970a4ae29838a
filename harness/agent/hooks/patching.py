"""The one way to replace an attribute of a module or a class, and to get back what was there."""

from __future__ import annotations

import sys
from types import FunctionType

from ..cpython import built_in_types, native
from ..frames import stacks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Mapping

__tracebackhide__ = True

_history: dict[tuple[object, str], list[Any]] = {}  # none is dropped: specialised bytecode may still point to it


class BuiltinWrapper:
    """Takes a built-in function's place. A Python function would bind as a class attribute, and pickle differently."""

    def __init__(self, original: Any, function: Callable[..., Any]) -> None:
        self.__wrapped__, self._function = original, function
        self.__name__, self.__qualname__ = original.__name__, original.__qualname__
        self.__module__, self.__doc__ = original.__module__, original.__doc__

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return self._function(*args, **kwargs)
        except BaseException as error:
            stacks.leave_traceback(error)
            raise

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __reduce__(self) -> str:
        return str(self.__name__)


def replace(owner: object, name: str, new: object) -> None:
    """`owner` is a module or a class, even a built-in one. A new method gets the old one's name and docstring."""
    _history.setdefault((owner, name), []).append(vars(owner).get(name, getattr(owner, name, None)))
    if isinstance(owner, type) and isinstance(new, FunctionType):
        new.__name__, new.__qualname__ = name, f"{owner.__name__}.{name}"
        new.__doc__ = original(owner, name).__doc__
    _set(owner, name, new)


def replace_builtin(module: object, name: str, function: Callable[..., Any]) -> None:
    replace(module, name, BuiltinWrapper(getattr(module, name), function))


def observe(name: str, note: Callable[..., None], *modules: Any, before: bool = False) -> None:
    """Tell `note` of each call of a built-in function, which is taken from the first module and replaced in all.

    It gets the result and then the arguments. If it is to be told `before` the call, it gets only the arguments.
    """
    function: Any = getattr(modules[0], name, None)

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            if before:
                note(*args)
        except RecursionError:
            native.after_overflow()
        try:
            result = function(*args, **kwargs)
        except BaseException as error:
            stacks.leave_traceback(error)
            raise
        try:
            if not before:
                note(result, *args)
        except RecursionError:
            native.after_overflow()
        return result

    if function is not None:
        observed = BuiltinWrapper(function, call)
        for module in filter(None, modules):
            replace(module, name, observed)


def replace_everywhere(module: object, functions: Mapping[str, Callable[..., Any]]) -> None:
    """Replace built-in functions, by name, in their module and in those that have imported them, except the agent's."""
    wrappers = {id(getattr(module, name)): BuiltinWrapper(getattr(module, name), functions[name]) for name in functions}
    for module_name, importer in list(sys.modules.items()):
        if not module_name.startswith("_harness_"):
            namespace = getattr(importer, "__dict__", {})
            for name in [name for name, value in namespace.items() if id(value) in wrappers]:
                namespace[name] = wrappers[id(namespace[name])]


def original(owner: object, name: str) -> Any:
    """What was there before the first `replace`."""
    return _history[owner, name][0] if (owner, name) in _history else getattr(owner, name)


def restore(owner: object, *names: str) -> None:
    for name in names:
        _history.setdefault((owner, name), []).append(getattr(owner, name))
        _set(owner, name, original(owner, name))


def _set(owner: object, name: str, value: object) -> None:
    try:
        setattr(owner, name, value)
    except TypeError:  # a built-in type
        built_in_types.set_attribute(owner, name, value)
