"""Recognise a thread that waits for the GIL, and read the GIL's state, in any CPython 3.

Such a thread wakes every 5 ms and looks alive. But it runs no code of the program until the GIL changes hands, and
the interpreter counts those changes.
"""

from __future__ import annotations

import mmap
import struct
from dataclasses import dataclass

from . import calls, procfs
from .memory import Mapping, Memory

_FUTEX_OFFSETS = (40, 44, 32, 36)  # of the futex words in a pthread_cond_t, before and since glibc 2.41
_OLD_NAMES = ("gil_cond", "gil_last_holder", "gil_locked", "gil_switch_number")


@dataclass(frozen=True, slots=True)
class State:
    holder: int  # the address of its thread state
    locked: bool
    switches: int


@dataclass(frozen=True, slots=True)
class Gil:
    """The addresses of the GIL's fields."""

    condition: int
    holder: int
    locked: int
    switches: int

    def is_awaited_by(self, thread: procfs.ThreadState) -> bool:
        return may_be_awaited_by(thread) and thread.call is not None and 0 <= thread.call.args[0] - self.condition < 48

    def state(self, memory: Memory) -> State:
        (holder,), (locked,) = memory.unpack("Q", self.holder), memory.unpack("i", self.locked)
        return State(holder, locked == 1, memory.unpack("Q", self.switches)[0])


def may_be_awaited_by(thread: procfs.ThreadState) -> bool:
    return thread.call is not None and calls.is_futex_wait(thread.call) and calls.is_timed(thread.call)


def find(thread: procfs.ThreadState, memory: Memory) -> Gil | None:
    """The GIL, if that is what the thread waits for: it is the only timed wait in the interpreter's static data."""
    if thread.call is None or not may_be_awaited_by(thread):
        return None
    address = thread.call.args[0]
    for image in memory.mappings:
        if image.offset == 0 and image.library.startswith(("python", "libpython")):
            segments = _load_segments(memory, image)
            bias = image.start - (segments[0][0] & ~0xFFF) if segments else 0
            if any(start <= address - bias < start + size for start, size in segments):
                gil = _in_struct(address, memory) or _by_symbols(f"{memory.folder}/root{image.path}", bias)
                return gil if gil and gil.is_awaited_by(thread) else None
    return None


def _load_segments(memory: Memory, image: Mapping) -> list[tuple[int, int]]:
    if "r" not in image.permissions or memory.read(image.start, 5) != b"\x7fELF\x02":
        return []
    table, size, count = memory.unpack("Q14xHH", image.start + 32)
    headers = [memory.unpack("I12xQ16xQ", image.start + table + index * size) for index in range(count)]
    return [(start, length) for kind, start, length in headers if kind == 1]


def _in_struct(futex: int, memory: Memory) -> Gil | None:
    """Since 3.7: the interval, the last holder, locked, the switch count, then the condition."""
    for condition in (futex - offset for offset in _FUTEX_OFFSETS if (futex - offset) % 8 == 0):
        interval, holder, locked = memory.unpack("QQi", condition - 32)
        if 0 < interval < 1 << 31 and locked in (0, 1) and memory.mapping_at(holder):
            return Gil(condition, condition - 24, condition - 16, condition - 8)
    return None


def _by_symbols(path: str, bias: int) -> Gil | None:
    """Before 3.7 the fields are separate variables, which only an unstripped interpreter names."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as image:
        table, size, count = struct.unpack_from("Q10xHH", image, 40)
        sections = [struct.unpack_from("4xI16xQQI", image, table + index * size) for index in range(count)]
        found = {}
        for _, start, length, link in (section for section in sections if section[0] == 2):
            names = sections[link][1]
            for name, value in struct.iter_unpack("I4xQ8x", image[start : start + length]):
                if image[names + name : names + name + 4] == b"gil_":
                    found[image[names + name : image.find(b"\0", names + name)].decode()] = value + bias
    return Gil(*(found[name] for name in _OLD_NAMES)) if all(name in found for name in _OLD_NAMES) else None
