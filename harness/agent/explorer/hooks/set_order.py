"""Sets of threads, futures and tasks would be in the order of their addresses, which no replay could repeat."""

from __future__ import annotations

from _weakref import ref
from itertools import count
from types import CoroutineType

from ...cpython import native
from ...hooks import patching

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__tracebackhide__ = True

_serials = count(1)
_get, _set = object.__getattribute__, object.__setattr__


def begin_schedule() -> None:
    global _serials
    _serials = count(1)


def _serial(thing: Any) -> int:
    try:
        return _get(thing, "_harness_serial")  # type: ignore[no-any-return]
    except AttributeError:
        _set(thing, "_harness_serial", next(_serials))
        return _get(thing, "_harness_serial")  # type: ignore[no-any-return]


def of_threads(module: Any) -> None:
    earlier = list(module._dangling)
    module._dangling.clear()  # its references remember the old hashes
    module.Thread.__hash__ = _serial
    all_threads = module._dangling.data  # a WeakSet, whose own code would have switch points
    module._dangling.add = lambda thread: all_threads.add(ref(thread, all_threads.discard))
    all_threads.update(ref(thread, all_threads.discard) for thread in earlier)


def of_futures(module: Any) -> None:
    module.Future.__hash__ = _serial
    module.id = lambda thing: _serial(thing) if isinstance(thing, module.Future) else id(thing)


def _set_of(items: Any = ()) -> Any:
    """`as_completed`, and `wait` before 3.11, start coroutines in the order of a set of them."""
    unique = dict.fromkeys(items)
    return list(unique) if CoroutineType in map(type, unique) else set(unique)


def of_tasks(asyncio: Any) -> None:
    asyncio.tasks.set = _set_of
    for kind in (asyncio.Future, asyncio.Task) if native.IS_AVAILABLE else ():
        patching.replace(kind, "__hash__", lambda self: _serial(self))
        native.hash_by_method(kind)
