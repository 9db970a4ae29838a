"""Take back a test's writes to shared state, so that the same process can survey the next test from cold.

A fork costs five times as much as most surveys. What is taken back here need not be all: whatever the survey of a used
process shows that is worth a search, or that goes wrong there, is surveyed again in a new one.
"""

from __future__ import annotations

import sys
from collections import OrderedDict, deque
from itertools import count
from types import GetSetDescriptorType, MemberDescriptorType

from ....cpython.frame_memory import Missing
from ....frames import naming
from . import targets
from .heap import Heap, dictionary_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

    Restore = Callable[[], object]

_REFILLED = ((OrderedDict, "update"), (list, "extend"), (deque, "extend"), (bytearray, "extend"), (set, "update"))


def _of_a_dictionary(space: Any) -> Restore:
    """It may hold a module's variables, so it must never be empty."""
    before = dict(dict.items(space))

    def restore() -> None:
        for key in dict.keys(space) - before.keys():
            dict.__delitem__(space, key)
        dict.update(space, before)

    return restore


def _of_a_container(container: Any) -> Restore | None:
    for kind, fill in _REFILLED:
        if issubclass(type(container), kind):
            return _refilling(container, kind, fill)
    if issubclass(type(container), dict):
        return _of_a_dictionary(container)
    return (lambda: None) if type(container) is count else None  # No code relies on where a count stands.


def _refilling(container: Any, kind: Any, fill: str) -> Restore:
    before = list(kind.items(container) if kind is OrderedDict else kind.__iter__(container))
    return lambda: (kind.clear(container), getattr(kind, fill)(container, before))


def _of_one_value(before: object, store: Callable[[object], object], delete: Restore) -> Restore:
    return delete if before is Missing else lambda: store(before)


def _of_an_attribute(owner: Any, name: str) -> Restore | None:
    before, member = targets.value_at(owner, name, True), naming.of_class(owner, name)
    if type(member) is GetSetDescriptorType:
        return None
    if issubclass(type(owner), type):
        return _of_one_value(
            before, lambda value: type.__setattr__(owner, name, value), lambda: type.__delattr__(owner, name)
        )
    if type(member) is MemberDescriptorType:
        return _of_one_value(before, lambda value: member.__set__(owner, value), lambda: member.__delete__(owner))
    space = dictionary_of(owner)
    if space is None:
        return None
    return _of_one_value(before, lambda value: space.__setitem__(name, value), lambda: space.pop(name, None))


def _of_a_cell(cell: Any) -> Restore:
    before = targets.value_at(cell, "", False)
    return _of_one_value(
        before, lambda value: setattr(cell, "cell_contents", value), lambda: delattr(cell, "cell_contents")
    )


class Undoing:
    def __init__(self, heap: Heap) -> None:
        self._restorers: dict[tuple[int, str], Restore | None] = {}
        self._caches = [(cache, cache.cache_info()) for cache in heap.caches]
        self._modules = len(sys.modules)

    def before_a_write(self, owner: Any, name: str, is_an_attribute: bool) -> None:
        key = id(owner), name if is_an_attribute else ""
        if key in self._restorers:
            return
        if is_an_attribute:
            self._restorers[key] = _of_an_attribute(owner, name)
        else:
            self._restorers[key] = _of_a_cell(owner) if type(owner).__name__ == "cell" else _of_a_container(owner)

    def undo(self) -> bool:
        """Return whether the process is as it was."""
        restorers = list(self._restorers.values())[::-1]
        changed = [(cache, before) for cache, before in self._caches if cache.cache_info().misses != before.misses]
        if len(sys.modules) != self._modules or None in restorers or any(before.currsize for _, before in changed):
            return False
        for restore in filter(None, restorers):
            try:
                restore()
            except AttributeError:  # The test has deleted it already.
                pass
        for cache, _ in changed:
            cache.cache_clear()
        return True
