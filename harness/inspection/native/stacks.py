"""Take the native stack of each thread of a live tree."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from functools import partial

from ...model.evidence import Stack
from ..linux import calls, procfs, ptrace
from ..linux.memory import Memory
from . import libdw
from .address_space import PAGE, AddressSpace
from .unwinding import STACK_POINTER, Call, Unwinder, Walk

_MOST_THREADS = 2000
_ATTEMPTS = 3  # for a thread that wakes now and then
_PATIENCE = 0.25  # in seconds, for all the threads together

_Way = Callable[[procfs.ThreadState, AddressSpace, Unwinder], Walk | None]


class NativeStacks:
    """It has no stack for a thread that cannot be read, and none at all without libdw."""

    def __init__(self) -> None:
        self.spaces: dict[int, AddressSpace] = {}  # by process
        self._walks: dict[int, Walk] = {}  # by thread
        self._pids: dict[int, int] = {}

    def calls(self, tid: int) -> tuple[Call, ...]:
        return self._walks[tid].calls if tid in self._walks else ()

    def is_whole(self, tid: int) -> bool:
        return bool(self.calls(tid)) and not self._walks[tid].is_broken

    def space_of(self, tid: int) -> AddressSpace:
        return self.spaces[self._pids[tid]]

    def frames(self, tid: int) -> Stack:
        return tuple(frame for call in self.calls(tid) for frame in self.space_of(tid).frames_at(call.address))

    def read_sleepers(self, sample: procfs.Sample, ignored: Collection[int]) -> None:
        """The program cannot tell. This must come before an agent is asked, whose handler runs on one of the stacks."""
        way = partial(_of_sleeper, deadline=time.monotonic() + _PATIENCE)
        self._read([state for state in sample.threads() if state.tid not in ignored], way)

    def stop_for_the_rest(self, sample: procfs.Sample, ignored: Collection[int]) -> None:
        """Briefly stop those that run, and those at a futex whose stacks need more registers. Other waits might end."""

        def needs_a_stop(state: procfs.ThreadState) -> bool:
            if state.tid in self._walks:
                return self._walks[state.tid].lacks_a_register and calls.is_futex_wait(state.call)
            return state.state == "R" and state.tid not in ignored

        self._read(list(filter(needs_a_stop, sample.threads())), self._of_stopped)

    def _read(self, threads: list[procfs.ThreadState], way: _Way) -> None:
        by_process: dict[int, list[procfs.ThreadState]] = {}
        for state in threads[:_MOST_THREADS] if threads and libdw.load() else ():
            by_process.setdefault(state.pid, []).append(state)
        for states in by_process.values():
            with suppress(OSError):
                self._read_process(states, way)

    def _read_process(self, states: list[procfs.ThreadState], way: _Way) -> None:
        pid, memory = states[0].pid, Memory(states[0])
        if pid not in self.spaces:
            self.spaces[pid] = AddressSpace(memory.mappings, partial(memory.read, size=PAGE), f"{memory.folder}/root")
        with closing(Unwinder(self.spaces[pid])) as unwinder:
            for state in states:
                with suppress(OSError):
                    if walk := way(state, self.spaces[pid], unwinder):
                        self._walks[state.tid], self._pids[state.tid] = walk, pid

    def _of_stopped(self, state: procfs.ThreadState, space: AddressSpace, unwinder: Unwinder) -> Walk | None:
        if procfs.read_thread(state.pid, state.tid).state not in "RS":  # one that sleeps deeply would never stop
            return None
        with ptrace.stopped(state.tid) as registers:
            space.forget_memory()
            walk = unwinder.walk(registers)
        earlier = self.calls(state.tid)[:1]
        return walk if not earlier or walk.calls[:1] == earlier else None


def _of_sleeper(state: procfs.ThreadState, space: AddressSpace, unwinder: Unwinder, *, deadline: float) -> Walk | None:
    """The walk counts only if the thread is at the same place before and after it."""
    call = state.call
    for _ in range(_ATTEMPTS):
        walk = None
        if call and not call.is_inferred:
            space.forget_memory()
            walk = unwinder.walk(ptrace.Registers(call.instruction, {STACK_POINTER: call.stack_pointer}))
        before, call = call, _call_of(state, deadline if call else 0)
        if before and call and (before.instruction, before.stack_pointer) == (call.instruction, call.stack_pointer):
            return walk
        call = call or before  # it may be about to sleep again, as one does that waits for the GIL
    return None


def _call_of(state: procfs.ThreadState, deadline: float) -> procfs.Call | None:
    """A thread that the proof has just let go of needs a processor to return to its wait, and may not have one yet."""
    while True:
        call = procfs.parse_call(procfs.read(f"{state.folder}/syscall"))
        if call or time.monotonic() > deadline:
            return call
        time.sleep(0.001)
