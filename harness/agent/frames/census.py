"""Look among all of the program's objects, unless that would hold up a program that may be healthy."""

from __future__ import annotations

import gc
import sys
from itertools import chain, compress, starmap
from types import MethodType

from ..cpython import bound_methods
from . import naming, stacks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable, Collection, Iterator, Mapping

_MOST_BLOCKS = 2_500_000  # of memory. A pass over so many objects takes up to a tenth of a second.
_MOST_TASKS, _MOST_FRAMES = 300, 200


def _alive(key: Callable[[Any], Any], wanted: Collection[Any]) -> list[Any]:
    """In one call: a thread that ran while all objects are held could not finish building a tuple."""
    every: list[Any] = []  # it will contain itself, so unless it is emptied it keeps everything alive
    fill: Iterator[Any] = filter(None, map(every.extend, starmap(gc.get_objects, [()])))
    empty: Iterator[Any] = filter(None, map(list.clear, [every]))
    return list(chain(fill, compress(every, map(wanted.__contains__, map(key, every))), empty))


class Census:
    """If it is not `complete`, it finds next to nothing."""

    def __init__(self, *, gently: bool) -> None:
        self.complete = not gently or sys.getallocatedblocks() <= _MOST_BLOCKS
        self._gently = gently
        self._kinds: set[type] | None = None

    def admits_tasks(self, count: int) -> bool:
        """A loop stands still while its tasks are described."""
        if self._gently and count > _MOST_TASKS:
            self.complete = False
            return False
        return True

    def at(self, addresses: Collection[int], near: Mapping[int, list[FrameType]]) -> dict[int, Any]:
        """In a heap that is too large, it still finds what the frames `near` name, and the `__exit__` of that."""
        if self.complete:
            return {id(one): one for one in _alive(id, set(addresses))}
        frames = [frame for stack in near.values() for frame in stack if not stacks.is_ours(frame.f_code)]
        named = {id(value): value for frame in frames[:_MOST_FRAMES] for _, value in naming.expressions(frame)}
        for address, owner in bound_methods.owners_at(addresses).items():
            leave = naming.of_class(named.get(owner), "__exit__")
            if callable(leave):
                named[address] = MethodType(leave, named[owner])
        return named

    def of(self, kinds: Collection[type]) -> list[Any]:
        """The objects of exactly these classes."""
        return _alive(type, frozenset(kinds)) if self.complete and kinds else []

    @property
    def kinds(self) -> set[type]:
        """The classes that have an object."""
        if self._kinds is None:
            self._kinds = set(map(type, gc.get_objects())) if self.complete else set()
        return self._kinds

    def instances(self, base: Any) -> list[Any]:
        return self.of([kind for kind in self.kinds if issubclass(kind, base)])
