"""Walk a thread's stack with libdw, from its registers and its process's memory."""

from __future__ import annotations

import os
from ctypes import c_bool, c_uint64, c_void_p, cast
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ...model.libraries import is_runtime
from ..linux import syscalls
from ..linux.ptrace import Registers
from . import libdw, machine_code
from .address_space import AddressSpace, Library

STACK_POINTER = 7 if syscalls.MACHINE == "x86_64" else 31  # by DWARF's numbers
_FRAME_POINTER = 6  # of x86-64
_MISSING = 0x0BAD0000_00000000  # stands for a frame pointer that is not known, so that its use shows
_MOST_CALLS = 256
_LARGEST_FRAME = 16384  # in bytes, of a frame whose pointer is searched for


class Call(NamedTuple):
    """One frame as the processor has it, in which several functions may be inlined."""

    address: int  # within the instruction that it is at, so 1 before a return address
    stack_pointer: int


@dataclass(frozen=True)
class Walk:
    calls: tuple[Call, ...]  # innermost first
    lacks_a_register: bool = False  # it ends early or rests on a search, and all the registers would do better
    is_broken: bool = False  # it has led to memory that is not there


class Unwinder:
    """It keeps the libraries' files open until `close`."""

    def __init__(self, space: AddressSpace) -> None:
        self._space, self._dw = space, libdw.load()
        self._session = libdw.begin(debug_files=False)
        self._reported: set[Library] = set()
        self._is_attached = False
        self._registers, self._unread = Registers(0, {}), list[int]()
        self._callbacks = (
            libdw.NextThread(lambda *_: 0),
            libdw.GetThread(lambda *_: True),
            libdw.ReadWord(self._read_word),
            libdw.SetRegisters(self._set_registers),
        )
        self._table = (c_void_p * 6)(*(cast(callback, c_void_p) for callback in self._callbacks))

    def close(self) -> None:
        self._dw.dwfl_end(self._session)

    def walk(self, registers: Registers) -> Walk:
        """Of a thread that has not been stopped, the kernel shows only the instruction and the stack pointer."""
        if len(registers.values) > 1:
            return self._walk(registers)
        if not machine_code.IS_KNOWN:
            return replace(self._walk(registers), lacks_a_register=True)
        found = self._walk(_with_frame_pointer(registers, _MISSING))
        if not found.lacks_a_register:
            return found
        return replace(self._search(registers, found.calls[-1]) or found, lacks_a_register=True)

    def _search(self, registers: Registers, last: Call) -> Walk | None:
        """Find the frame pointer of the last call. It points just below a return address, and leads to the root."""
        for pointer in range(last.stack_pointer & ~15, last.stack_pointer + _LARGEST_FRAME, 16):
            if self._may_have_called(self._space.number(pointer + 8), last.address):
                found = self._walk(_with_frame_pointer(registers, pointer))
                if not found.is_broken and last in found.calls[:-1] and self._is_in_a_runtime(found.calls[-1].address):
                    return found
        return None

    def _may_have_called(self, return_address: int, address: int) -> bool:
        """A frame's unused variables still hold the return addresses of earlier calls."""
        space = self._space
        if not machine_code.follows_a_call(space, return_address):
            return False
        callee = machine_code.callee(space, return_address)
        if not callee:
            return True
        if space.library_at(callee) != space.library_at(address):
            return False
        is_same_function = space.symbol_at(callee) == space.symbol_at(address).partition("+0x")[0]
        return self._is_in_a_runtime(address) or (callee <= address and is_same_function)

    def _is_in_a_runtime(self, address: int) -> bool:
        library = self._space.library_at(address)
        return library is not None and is_runtime(os.path.basename(library.path))

    def _walk(self, registers: Registers) -> Walk:
        calls: list[Call] = []

        def visit(frame: int, _: object) -> int:
            address, is_interrupted, stack_pointer = c_uint64(), c_bool(), c_uint64()
            self._dw.dwfl_frame_pc(frame, address, None)
            if not self._space.is_code(address.value):
                self._unread.append(address.value)
                return 1
            self._report(address.value)  # the next step reads that library's tables
            self._dw.dwfl_frame_pc(frame, address, is_interrupted)
            self._dw.dwfl_frame_reg(frame, STACK_POINTER, stack_pointer)
            calls.append(Call(address.value if is_interrupted else address.value - 1, stack_pointer.value))
            return int(len(calls) == _MOST_CALLS)

        with libdw.lock:
            self._registers, self._unread = registers, []
            self._report(registers.instruction)
            if self._is_attached:
                self._dw.dwfl_getthread_frames(self._session, 1, libdw.EachFrame(visit), None)
        lacks_it = bool(calls) and any(abs(address - _MISSING) < _LARGEST_FRAME for address in self._unread)
        return Walk(tuple(calls), lacks_it, is_broken=bool(self._unread))

    def _report(self, address: int) -> None:
        """A process may have hundreds of libraries, so libdw hears only of those that a stack leads through."""
        library = self._space.library_at(address)
        if library is None or library in self._reported:
            return
        self._reported.add(library)
        self._dw.dwfl_report_begin_add(self._session)
        self._dw.dwfl_report_elf(self._session, b"", os.fsencode(library.path), -1, library.bias, True)
        self._dw.dwfl_report_end(self._session, None, None)
        if not self._is_attached:
            self._is_attached = self._dw.dwfl_attach_state(self._session, None, 1, self._table, None)

    def _read_word(self, _session: int, address: int, word: Any, _: object) -> bool:
        data = self._space.read(address, 8)
        if len(data) < 8:
            self._unread.append(address)
        word[0] = int.from_bytes(data, "little")
        return len(data) == 8

    def _set_registers(self, thread: int, _: object) -> bool:
        for number, value in self._registers.values.items():
            self._dw.dwfl_thread_state_registers(thread, number, 1, c_uint64(value))
        self._dw.dwfl_thread_state_register_pc(thread, self._registers.instruction)
        return True


def _with_frame_pointer(registers: Registers, pointer: int) -> Registers:
    return registers._replace(values={**registers.values, _FRAME_POINTER: pointer})
