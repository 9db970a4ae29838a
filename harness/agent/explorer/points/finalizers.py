"""Tell whether the death of an object runs code: a `__del__`, the callback of a weak reference, a generator's end."""

from __future__ import annotations

import gc
import sys
import threading
from _weakref import ref
from types import BuiltinFunctionType, FunctionType, MethodType

from ...cpython import garbage
from ...cpython.sites import values
from ...frames import naming, stacks
from ...hooks import locks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Container

# The interpreter's own callbacks, for the caches of abstract classes and for `threading.local`.
_UNNOTICED = ("_destroy", "_localdummy_destroyed", "clear_locals")
_MOST_OBJECTS = 100_000
_dereference, _callback_of = ref.__call__, vars(ref)["__callback__"].__get__


def runs_in(frame: FrameType) -> bool:
    """Whether this frame of the running thread, or one of its callers, is a finalizer."""
    if sys.exc_info()[0] is GeneratorExit or any(one.f_code.co_name == "__del__" for one in stacks.walk(frame)):
        return True
    # A callback gets the dead reference, perhaps behind `self` or among its `*arguments`.
    for value in values.first_parameters(frame, 2):
        if type(value) is tuple and value:
            value = value[-1]
        if issubclass(type(value), ref) and _dereference(value) is None:
            return True
    return False


def has_no_steps(callback: Any) -> bool:
    """Whether this callback of a weak reference could change something without a step of its own."""
    function = callback.__func__ if type(callback) is MethodType else callback
    if type(function) is FunctionType:
        return stacks.is_ours(function.__code__)
    if type(function) is BuiltinFunctionType:
        is_ours = function.__self__ is locks.takers or function.__self__ is threading._dangling.data  # type: ignore[attr-defined]
        return not is_ours and function.__name__ not in _UNNOTICED
    method = vars(type(callback)).get("__call__")
    return callback is not None and type(method) is not FunctionType


def any_without_steps() -> bool:
    return any(issubclass(type(one), ref) and has_no_steps(_callback_of(one)) for one in gc.get_objects())


def _noticed(objects: list[Any], followed: Container[int]) -> set[int]:
    """The ids of the objects whose death the program would notice."""
    kinds = {id(type(one)): one for one in objects}
    finalized = {kind for kind, one in kinds.items() if type(naming.of_class(one, "__del__")) is FunctionType}
    found = {id(one) for one in objects if id(type(one)) in finalized}
    for one in objects:
        if issubclass(type(one), ref):
            has_callback = type(_callback_of(one)) is FunctionType or has_no_steps(_callback_of(one))
            if has_callback or id(one) in followed:
                found.add(id(_dereference(one)))
    return found


def awaits_the_collector(followed: Container[int]) -> bool:
    """Whether there is cyclic garbage whose death would be noticed. A schedule never collects it; a plain run may.

    `followed` has the ids of the weak references that threads have called.
    """
    objects = gc.get_objects() if gc.isenabled() else []
    if len(objects) > _MOST_OBJECTS:
        return True
    noticed = _noticed(objects, followed)
    return bool(noticed) and not noticed.isdisjoint(garbage.unreachable(objects))
