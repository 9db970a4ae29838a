"""Read the few x86-64 instructions that say which function a frame has called.

Symbols cannot say it: libc's own functions have none, and `pthread_join` leaves no frame. On another processor nothing
is found.
"""

from __future__ import annotations

import re

from ..linux import syscalls
from .address_space import AddressSpace

IS_KNOWN = syscalls.MACHINE == "x86_64"

_DIRECT_CALL, _CALL_BY_TABLE = b"\xe8", b"\xff\x15"
_ANY_CALL = re.compile(
    rb"(\xe8....|\xff([\x10-\x17\xd0-\xd7]|[\x14\x50-\x57].|\x54..|[\x15\x90-\x97]....|\x94.....))\Z", re.S
)
_IMPORT_STUB = re.compile(rb"(\xf3\x0f\x1e\xfa)?\xf2?\xff\x25....", re.S)
_ADDRESS_LOAD = re.compile(rb"[\x48\x4c]([\x8d\x8b])[\x05\x0d\x15\x1d\x25\x2d\x35\x3d]....", re.S)
_TAKEN_GUARD = (0x100, 0x10100)  # in libstdc++, without and with waiters
_LONGEST_INITIALISER, _LONGEST_CHECK = 1024, 128  # in bytes of code, after and before a guard is taken


def follows_a_call(space: AddressSpace, address: int) -> bool:
    return space.is_code(address) and bool(_ANY_CALL.search(space.read(address - 7, 7)))


def callee(space: AddressSpace, return_address: int) -> int:
    """The address of the function whose call returns there. It is 0 for a call through a pointer."""
    code = space.read(return_address - 6, 6) if IS_KNOWN else b""
    if code.startswith(_CALL_BY_TABLE):
        return space.number(_operand(space, return_address))
    if not code.startswith(_DIRECT_CALL, 1):
        return 0
    target = _operand(space, return_address)
    if not space.is_code(target):
        return 0
    stub = _IMPORT_STUB.match(space.read(target, 11))
    return space.number(_operand(space, target + stub.end())) if stub else target


def _operand(space: AddressSpace, end: int) -> int:
    """The address that the last four bytes of an instruction give, relative to its end."""
    return end + int.from_bytes(space.read(end - 4, 4), "little", signed=True)


def guards_held(space: AddressSpace, return_address: int) -> list[int]:
    """The guards of the static locals that the code before a call has taken, and has not released."""
    start, held = return_address - _LONGEST_INITIALISER, []
    for call in re.finditer(rb"(?=(\xe8|\xff\x15)....)", space.read(start, _LONGEST_INITIALISER - 1), re.S):
        end = start + call.end(1) + 4
        name = space.symbol_at(callee(space, end))
        if name == "__cxa_guard_acquire":
            held.append(_last_guard_loaded(space, end))
        elif name in ("__cxa_guard_release", "__cxa_guard_abort") and held:
            held.pop()
    return held


def _last_guard_loaded(space: AddressSpace, end: int) -> int:
    """Of the addresses that the code loads, only a guard's holds the mark of an initialiser at work."""
    start, guard = end - _LONGEST_CHECK, 0
    for load in _ADDRESS_LOAD.finditer(space.read(start, _LONGEST_CHECK)):
        address = _operand(space, start + load.end())
        if load[1] == b"\x8b":  # the address comes from the library's table
            address = space.number(address)
        if space.number(address) in _TAKEN_GUARD:
            guard = address
    return guard
