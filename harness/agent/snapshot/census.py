"""Look among all of the program's objects, unless that would hold up a program that may be healthy."""

from __future__ import annotations

import gc
import sys

from ..frames import with_blocks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Collection

_MOST_BLOCKS = 2_500_000  # of memory. A pass over so many objects takes up to a tenth of a second.


class Census:
    """If it is not `complete`, it finds nothing."""

    def __init__(self, *, gently: bool) -> None:
        self.complete = not gently or sys.getallocatedblocks() <= _MOST_BLOCKS
        self._kinds: set[type] | None = None

    def at(self, addresses: Collection[int]) -> dict[int, Any]:
        return with_blocks.alive_at(addresses) if self.complete else {}

    def of(self, kinds: Collection[type]) -> list[Any]:
        """The objects of exactly these classes."""
        return with_blocks.alive_of(frozenset(kinds)) if self.complete and kinds else []

    @property
    def kinds(self) -> set[type]:
        """The classes that have an object."""
        if self._kinds is None:
            self._kinds = set(map(type, gc.get_objects())) if self.complete else set()
        return self._kinds

    def instances(self, base: Any) -> list[Any]:
        return self.of([kind for kind in self.kinds if issubclass(kind, base)])
