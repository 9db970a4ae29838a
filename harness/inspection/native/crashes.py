"""Unwind the thread that has crashed, from the file that `agent/cpython/crash_dump.py` has written."""

from __future__ import annotations

import os
import struct
from contextlib import closing
from typing import NamedTuple

from ...agent import wire
from ...model.evidence import Stack
from ..linux.memory import parse_maps
from ..linux.ptrace import Registers
from . import libdw
from .address_space import PAGE, AddressSpace
from .unwinding import STACK_POINTER, Unwinder

_HEADER = struct.Struct("Q16xi4x17Q")  # the thread, the signal, and the registers
_NUMBERS = (8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7)  # DWARF's, for those before the instruction pointer
_MAPS = 65 * PAGE  # the pages of the stack lie between the first page and this


class Crash(NamedTuple):
    tid: int
    signal: int
    frames: Stack


def read(folder: str, pid: int) -> Crash | None:
    """None unless the process has written a whole file before its end."""
    try:
        with open(os.path.join(folder, wire.CRASH.format(pid=pid)), "rb") as file:
            dump = file.read()
        mappings = parse_maps(os.fsdecode(dump[_MAPS:].rpartition(b"\n")[0]))
    except (OSError, ValueError, IndexError):
        return None
    if not mappings or libdw.load() is None:
        return None
    tid, signal, *values, instruction = _HEADER.unpack_from(dump)
    registers = Registers(instruction, dict(zip(_NUMBERS, values, strict=True)))
    first_page = registers.values[STACK_POINTER] & -PAGE
    pages = {first_page + start - PAGE: dump[start : start + PAGE] for start in range(PAGE, _MAPS, PAGE)}
    space = AddressSpace(mappings, lambda start: pages.get(start, b""))
    with closing(Unwinder(space)) as unwinder:
        calls = unwinder.walk(registers if space.is_code(instruction) else _at_the_caller(space, registers)).calls
    return Crash(tid, signal, tuple(frame for call in calls for frame in space.frames_at(call.address)))


def _at_the_caller(space: AddressSpace, registers: Registers) -> Registers:
    """The thread has called a bad pointer, so the return address is still on top of its stack."""
    top = registers.values[STACK_POINTER]
    return Registers(space.number(top) - 1, {**registers.values, STACK_POINTER: top + 8})
