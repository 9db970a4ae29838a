"""Find the objects that only the garbage collector would free, without freeing them."""

from __future__ import annotations

import gc
from collections import Counter
from sys import getrefcount

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def unreachable(objects: list[Any]) -> set[int]:
    """The ids of those which nothing outside the list keeps alive. The caller must not hold one in any other way.

    As in the collector, an object is held from outside if it has more references than the others account for.
    """
    objects.append([])  # nothing refers to this one, so its count is what the looking itself adds
    counts = list(map(getrefcount, objects))
    inside = Counter(id(part) for one in objects for part in gc.get_referents(one))
    by_id = {id(one): one for one in objects}
    work = [one for one, count in zip(objects, counts) if count - counts[-1] > inside[id(one)]]
    while work:
        one = work.pop()
        if by_id.pop(id(one), None) is not None:
            work += [part for part in gc.get_referents(one) if id(part) in by_id]
    objects.pop()
    return set(by_id)
