"""Recognise a bound method by its address alone, which may be stale."""

from __future__ import annotations

from types import BuiltinMethodType, MethodType

from ..originals import Real

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Collection

_SIZE = 32  # of either kind of method, up to and with its `self`: a count, a type, a function and that object


def owners_at(addresses: Collection[int]) -> dict[int, int]:
    """For each address at which a bound method lies, or lay, the address of its `self`."""
    found = {}
    with Real.FileIO("/proc/self/mem") as memory:  # unlike a direct read, this survives memory that is gone
        for address in addresses:
            try:
                memory.seek(address)
                _, kind, _, owner = memoryview(memory.read(_SIZE)).cast("Q")
            except (OSError, OverflowError, TypeError, ValueError):
                continue
            if kind in (id(BuiltinMethodType), id(MethodType)):
                found[address] = owner
    return found
