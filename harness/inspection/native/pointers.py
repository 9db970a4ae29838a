"""Whether one native object leads to another. No types are known, so any word may be a pointer."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

from ..linux import procfs
from ..linux.memory import Mapping, Memory

_MOST_OBJECTS = 2000
_LARGEST = 4096  # of an object, the bytes that are read on either side of an address
_NEARBY = 512  # the same, where the object's bounds are not known
_ALIGNMENT, _WORD = 16, 8
_FLAGS, _PREVIOUS_IS_IN_USE = 7, 1  # in the size that glibc's allocator keeps before each block


def lead_to(memory: Memory, goal: int, starts: list[int], frames: Sequence[range], waiters_stack: int) -> bool:
    """Whether the goal is among the nearest objects that `starts`, and the workers' `frames`, lead to.

    A thread inherits its starter's registers and saves them, so its pointers into the waiter's stack say nothing.
    """
    workers_stacks = [memory.mapping_at(part.start) for part in frames]
    held = (one for part in frames for one in _read(memory, part).values())
    held = (one for one in held if _is_data(memory, one, [*workers_stacks, memory.mapping_at(waiters_stack)]))
    queue = list(dict.fromkeys([*starts, *held]))
    seen = set(queue)
    for address in islice(queue, _MOST_OBJECTS):
        words = _object_at(memory, address)
        if goal - goal % _WORD in words:
            return True
        fresh = [one for one in set(words.values()) - seen if _is_data(memory, one, workers_stacks)]
        seen.update(fresh)
        queue += sorted(fresh)
    return False


def _read(memory: Memory, part: range) -> dict[int, int]:
    """The words there, by their addresses."""
    places = part[::_WORD]
    try:
        return dict(zip(places, memory.unpack(f"{len(places)}Q", part.start), strict=True))
    except (OSError, procfs.Changing):
        return {}


def _is_data(memory: Memory, address: int, left_out: Sequence[Mapping | None]) -> bool:
    mapping = memory.mapping_at(address)
    return mapping is not None and mapping.permissions == "rw-p" and mapping not in left_out


def _object_at(memory: Memory, address: int) -> dict[int, int]:
    """The words of the allocated block around the address, or else those nearby."""
    mapping, address = memory.mapping_at(address), address - address % _ALIGNMENT
    if mapping is None:
        return {}
    places = range(max(address - _LARGEST, mapping.start), min(address + _LARGEST, mapping.end))
    words = _read(memory, places)
    blocks = (_block_at(start, words) for start in range(address, places.start, -_ALIGNMENT))
    block = next((one for one in blocks if address in one), range(address - _NEARBY, address + _NEARBY, _WORD))
    return {place: words[place] for place in block if place in words}


def _block_at(start: int, words: dict[int, int]) -> range:
    """It is empty unless a block that is in use seems to start there."""
    size = words.get(start - _WORD, 0) & ~_FLAGS
    following = words.get(start + size - _WORD, 0)
    is_plausible = size > _ALIGNMENT and not size % _ALIGNMENT and _ALIGNMENT * 2 < following < 1 << 30
    return range(start, start + size - _WORD, _WORD) if is_plausible and following & _PREVIOUS_IS_IN_USE else range(0)
