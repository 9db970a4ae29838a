"""Number the objects that a schedule touches, without keeping any of them alive.

A new object often gets the address of one that has died. Taking the two for one costs schedules and adds a line to a
story, but misses nothing. So an address gets a new number only when its old object is known to be dead.
"""

from __future__ import annotations

from _weakref import ref
from itertools import repeat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Container, Iterable


def _cell(value: object) -> Any:
    return (lambda: value).__closure__[0]  # type: ignore[index]


# For the short-lived kinds that cannot be referred to weakly: how many to make, and how, from what.
_SHORT_LIVED: list[tuple[int, Callable[[Any], object], Any]] = [
    (96, lambda _: [], None),
    (96, lambda _: {}, None),
    (24, _cell, None),
    (24, iter, []),
    (24, iter, range(1)),
    (24, iter, {0: 0}),
    (24, enumerate, ()),
]
_LIST_ITERATOR: type = type(iter([]))


class Identities:
    def __init__(self) -> None:
        self._known: dict[int, tuple[int, int, Any]] = {}  # by address: the number, its class's address, a reference
        self.kinds: list[str] = [""]  # the class names, by the negated number
        self._places: dict[int, float] = {}  # at which each iterator over a list was last seen, by its address

    def of(self, value: object) -> int:
        """Below zero. An object that the scheduler knows, such as a lock, goes by its address instead."""
        if type(value) is _LIST_ITERATOR:
            self._forget_if_it_went_back(value)
        kind, entry = type(value), self._known.get(id(value))
        if entry is None or entry[1] != id(kind) or (entry[2] is not None and entry[2]() is None):
            entry = self._known[id(value)] = -len(self.kinds), id(kind), ref(value) if kind.__weakrefoffset__ else None
            self.kinds.append(kind.__name__)
        return entry[0]

    def numbers_at(self, addresses: Container[int]) -> set[int]:
        return {entry[0] for address, entry in self._known.items() if address in addresses}

    def _forget_if_it_went_back(self, iterator: Any) -> None:
        """Then it is another one. `__setstate__` can move one back too, but that conflicts with every step."""
        _, _, *state = iterator.__reduce__()
        place = state[0] if state else float("inf")  # one that has ended has no place
        if place < self._places.get(id(iterator), 0):
            self._known.pop(id(iterator), None)
        self._places[id(iterator)] = place

    def forget_the_dead(self) -> None:
        """Whatever had an address that the allocator now gives out is dead. It gives the latest ones out first."""
        scale = min(1 + len(self._known) // 50, 20)
        made: Iterable[object] = [list(map(make, repeat(model, count * scale))) for count, make, model in _SHORT_LIVED]
        for batch in made:
            for address in self._known.keys() & map(id, batch):  # type: ignore[call-overload]
                del self._known[address]
