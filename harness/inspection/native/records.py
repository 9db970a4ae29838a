"""Read the records that the library of `--native` keeps in a process's memory. `record.c` has the same layout."""

from __future__ import annotations

import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from ...model.evidence import Stack
from ...model.libraries import is_preloaded, own_frames
from ..linux import procfs, syscalls
from ..linux.memory import Memory
from ..linux.ptrace import Registers
from . import libdw
from .address_space import PAGE, AddressSpace
from .unwinding import STACK_POINTER, Unwinder

_MARK = b"harness-records\0"
_MOST_THREADS, _MOST_HELD, _MOST_USES, _RECENT_LOCKS = 512, 8, 16, 8
_FACTS = struct.Struct(f"{12 + 2 * _MOST_HELD + _RECENT_LOCKS + 7 * _MOST_USES}Q")
_SITE_HEAD = struct.Struct("4Q")
_LONG_SITE, _SHORT_SITE = _SITE_HEAD.size + 2048, _SITE_HEAD.size + 512
_STARTED, _JOINED, _USED = (_FACTS.size + index * _LONG_SITE for index in range(3))
_TAKEN = _USED + _MOST_USES * _LONG_SITE
_RECORD_SIZE = _TAKEN + _MOST_HELD * _SHORT_SITE
_FRAME_POINTER = 6 if syscalls.MACHINE == "x86_64" else 29  # by DWARF's numbers
_RWLOCK, _RWLOCK_FLAGS = "I20xi", 3  # glibc's count of readers, above that many bits, and its writer
_SANITIZERS = ("libasan", "libtsan", "liblsan", "libclang_rt.")  # They stand between a library and our hooks.

State = IntEnum("State", "UNUSED STARTING ALIVE ENDED LOST", start=0)
Action = IntEnum("Action", "WAITED SIGNALLED RELEASED_FOR_ANOTHER", start=0)
Kind = IntEnum("Kind", "MUTEX READ_LOCK WRITE_LOCK SPIN_LOCK CONDITION SEMAPHORE FUTEX ONCE BARRIER THREAD", start=0)


class Site:
    """The top of a thread's stack, as it was at some call."""

    def __init__(self, reader: _Reader, data: bytes) -> None:
        self._reader = reader
        self._instruction, self._start, self._frame_pointer, words = _SITE_HEAD.unpack_from(data)
        self._stack = data[_SITE_HEAD.size :][: 8 * words]

    @property
    def addresses(self) -> range:
        """Where that part of the stack lies."""
        return range(self._start, self._start + len(self._stack))

    @cached_property
    def _calls(self) -> list[int]:
        registers = {STACK_POINTER: self._start, _FRAME_POINTER: self._frame_pointer}
        return self._reader.unwind(Registers(self._instruction, registers), self._stack)

    @cached_property
    def frames(self) -> Stack:
        return tuple(frame for call in self._calls for frame in self._reader.space.frames_at(call))

    def is_in_another_job_than(self, other: Site) -> bool:
        """Whether one and the same call, through a pointer, has led the two into different functions."""
        for index, call in enumerate(self._calls):
            if index and call in other._calls[1:]:
                callees = self._calls[index - 1], other._calls[other._calls.index(call, 1) - 1]
                return len(set(map(self._reader.space.function_at, callees)) - {0}) == 2
        return False


class Hold(NamedTuple):
    lock: int
    kind: Kind
    site: Site


class Use(NamedTuple):
    """The latest time that a thread did one thing to one object. Signals from different callers are kept apart."""

    address: int
    kind: Kind
    action: Action
    time: float
    first_time: float
    last_lock: int  # the mutex that it had last held by then
    site: Site


@dataclass(frozen=True, eq=False)
class ThreadRecord:
    slot: int  # it is the same in a forked child
    state: State
    tid: int  # 0 if it has not begun
    routine: Stack  # empty unless a library has started it
    is_of_a_library: bool
    starter: int
    started: Site | None
    joiner: int
    joined: Site | None
    started_at: float
    ended_at: float
    lost_in: int
    lost_from: int
    awaited: int  # 0 unless it is in a call that may wait
    awaited_kind: Kind
    held: tuple[Hold, ...]
    recent_locks: tuple[int, ...]  # its very first mutex, and then its latest ones
    first_lock_site: Site | None  # it tells what a thread runs that has never waited
    uses: tuple[Use, ...]  # the latest first

    @cached_property
    def origin(self) -> tuple[Stack, Stack]:
        """What it runs, and the code that has started it. The threads of one pool have the same."""
        return self.routine, own_frames(self.started.frames)[:1] if self.started else ()

    @cached_property
    def waited_for(self) -> frozenset[int]:
        return frozenset(use.address for use in self.uses if use.action is Action.WAITED)

    def is_a_colleague_of(self, other: ThreadRecord) -> bool:
        """Two pools of one class have the same origin, but each has a queue and a mutex of its own."""
        if self.origin != other.origin:
            return False
        first_locks = {*self.recent_locks[:1], *other.recent_locks[:1]}
        return len(first_locks) < 2 or not self.waited_for.isdisjoint(other.waited_for)


@dataclass(frozen=True)
class Records:
    threads: tuple[ThreadRecord, ...]
    is_complete: bool  # no thread went without a record
    has_forgotten: bool  # the records of some ended threads have gone to new ones
    shared: tuple[range, ...]  # the memory in which other processes may lock and signal
    stale_holds: frozenset[tuple[int, Kind]]  # each is a lock, and the side of it whose recorded holders are wrong
    memory: Memory

    def is_shared(self, address: int) -> bool:
        return any(address in part for part in self.shared)


def read(sample: procfs.Sample) -> dict[int, Records]:
    """By process, for those that have the library."""
    found = {}
    for pid, (first, *_) in sample.processes.items():
        with suppress(OSError, ValueError, procfs.Changing):  # The program may have written over them.
            if records := _of_process(Memory(first)):
                found[pid] = records
    return found


def _of_process(memory: Memory) -> Records | None:
    for mapping in memory.mappings:
        if not is_preloaded(mapping.library) or "w" not in mapping.permissions:
            continue
        _, mark, table = memory.read(mapping.start, mapping.end - mapping.start).partition(_MARK)
        if not mark:
            continue
        address, size, claims, is_incomplete, is_stopped = struct.unpack_from("5Q", table)
        if size != _RECORD_SIZE or is_stopped:
            return None
        reader = _Reader(memory)
        slots = range(min(claims, _MOST_THREADS))
        threads = [reader.thread(slot, memory.read(address + slot * size, size)) for slot in slots]
        is_complete = not is_incomplete and not any(one.library.startswith(_SANITIZERS) for one in memory.mappings)
        shared = tuple(range(one.start, one.end) for one in memory.mappings if one.shared)
        used = tuple(thread for thread in threads if thread.state is not State.UNUSED)
        return Records(used, is_complete, claims > _MOST_THREADS, shared, _stale_holds(memory, used), memory)
    return None


def _stale_holds(memory: Memory, threads: Sequence[ThreadRecord]) -> frozenset[tuple[int, Kind]]:
    """A lock may be made anew while it is held, as in a forked child. glibc's read-write lock then denies its holds."""
    if not any(one.library.startswith(("libc.so.6", "libc-")) for one in memory.mappings):
        return frozenset()
    holds = Counter((hold.lock, hold.kind) for thread in threads for hold in thread.held)
    stale = set()
    for (lock, kind), count in holds.items():
        with suppress(OSError):
            readers, writer = memory.unpack(_RWLOCK, lock)
            if (kind is Kind.READ_LOCK and readers >> _RWLOCK_FLAGS < count) or (
                kind is Kind.WRITE_LOCK and not writer
            ):
                stale.add((lock, kind))
    return frozenset(stale)


class _SavedStack(AddressSpace):
    """The process's libraries, with no memory but a copy of a stack's top."""

    start, stack = 0, b""

    def read(self, address: int, size: int) -> bytes:
        return self.stack[address - self.start :][:size] if address >= self.start else b""


class _Reader:
    def __init__(self, memory: Memory) -> None:
        self.space = _SavedStack(memory.mappings, lambda start: bytes(PAGE), f"{memory.folder}/root")

    def unwind(self, registers: Registers, stack: bytes) -> list[int]:
        if not libdw.load():
            return []
        self.space.start, self.space.stack = registers.values[STACK_POINTER], stack
        with closing(Unwinder(self.space)) as unwinder:
            return [call.address for call in unwinder.walk(registers).calls]

    def thread(self, slot: int, data: bytes) -> ThreadRecord:
        words = iter(_FACTS.unpack_from(data))
        state, tid, _, routine, starter, joiner, started_at, ended_at = islice(words, 8)
        lost_in, lost_from, awaited, awaited_kind = islice(words, 4)
        held = tuple(self._held(words, data))
        recent_locks = tuple(filter(None, islice(words, _RECENT_LOCKS)))
        return ThreadRecord(
            slot=slot,
            state=State(state),
            tid=tid,
            routine=self.space.frames_at(routine)[-1:] if routine else (),
            is_of_a_library=bool(routine),
            starter=starter,
            started=self._site(data, _STARTED, _LONG_SITE) if routine else None,
            joiner=joiner,
            joined=self._site(data, _JOINED, _LONG_SITE) if joiner else None,
            ended_at=ended_at / 1e9,
            started_at=started_at / 1e9,
            lost_in=lost_in,
            lost_from=lost_from,
            awaited=awaited,
            awaited_kind=Kind(awaited_kind),
            held=held,
            recent_locks=recent_locks,
            first_lock_site=self._site(data, _TAKEN, _SHORT_SITE) if recent_locks else None,
            uses=tuple(sorted(self._uses(words, data), key=lambda use: -use.time)),
        )

    def _site(self, data: bytes, start: int, size: int) -> Site:
        return Site(self, data[start : start + size])

    def _held(self, words: Iterator[int], data: bytes) -> Iterator[Hold]:
        locks, kinds = list(islice(words, _MOST_HELD)), list(islice(words, _MOST_HELD))
        for index, (lock, kind) in enumerate(zip(locks, kinds, strict=True)):
            if lock:
                yield Hold(lock, Kind(kind), self._site(data, _TAKEN + index * _SHORT_SITE, _SHORT_SITE))

    def _uses(self, words: Iterator[int], data: bytes) -> Iterator[Use]:
        for index in range(_MOST_USES):
            address, kind, action, time, first_time, last_lock, _ = islice(words, 7)
            if address:
                site = self._site(data, _USED + index * _LONG_SITE, _LONG_SITE)
                yield Use(address, Kind(kind), Action(action), time / 1e9, first_time / 1e9, last_lock, site)
