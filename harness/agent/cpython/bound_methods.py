"""Recognise a bound method by its address alone, which may be stale."""

from __future__ import annotations

from types import BuiltinMethodType, MethodType

from ..frames import naming
from ..originals import Real

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Collection, Mapping

_SIZE = 32  # of either kind of method, up to and with its `self`: a count, a type, a function and that object


def exits_at(addresses: Collection[int], owners: Mapping[int, Any]) -> dict[int, Any]:
    """For each address of a method that is bound to one of `owners`, by id: an `__exit__` that stands in for it."""
    found = {}
    with Real.FileIO("/proc/self/mem") as memory:  # unlike a direct read, this survives memory that is gone
        for address in addresses:
            try:
                memory.seek(address)
                _, kind, _, owner = memoryview(memory.read(_SIZE)).cast("Q")
            except (OSError, OverflowError, TypeError, ValueError):
                continue
            leave = naming.of_class(owners.get(owner), "__exit__")
            if kind in (id(BuiltinMethodType), id(MethodType)) and callable(leave):
                found[address] = MethodType(leave, owners[owner])
    return found
