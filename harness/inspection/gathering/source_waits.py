"""Read Python's waits from stacks and source lines, for a process that has no agent to tell of them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import pairwise, product, zip_longest
from math import prod

from ...agent.wire import wait_kinds
from ...model.evidence import Frame, HeldLock, Party, Process, Thread, Wait, WaitKind
from ...model.libraries import is_interpreter
from . import source_locks
from .source_locks import Mention, Reading

# Source lines do not tell which processes or tasks could end a wait, so such waits stay as the kernel has them.
_CALLS = {
    call: WaitKind(kind)
    for call, kind in wait_kinds.STANDARD_CALLS.items()
    if kind not in (*wait_kinds.ACROSS_PROCESSES, WaitKind.EVENT_LOOP)
}
_METHODS = ("wait_for", *(function for _, function, _ in _CALLS))
_MOST_COMBINATIONS = 256

_Holders = dict[Hashable, dict[int, Mention]]  # by a lock's identity, and then by thread


def add(process: Process) -> Process:
    """The frames must have their variables, whose addresses tell one lock from another."""
    holders: _Holders = {}
    for thread in process.threads:
        # A thread that waits for something of `threading` inside the block may have released it, as a Condition does.
        if not _may_have_let_go(thread):
            holders = _with_holds(holders, thread.tid, tuple(_surely_held(thread)))
    chosen = _choose({thread.tid: found for thread in process.threads if (found := _readings(thread))}, holders)
    for tid, reading in chosen.items():
        holders = _with_holds(holders, tid, reading.held)
    locks = _Locks(process, holders, {tid: one.wanted for tid, one in chosen.items() if one.wanted})
    threads = tuple(replace(thread, wait=locks.wait_of(thread)) for thread in process.threads)
    return replace(process, threads=threads, held=(*process.held, *locks.held()))


class _Locks:
    def __init__(self, process: Process, holders: _Holders, wanted: dict[int, Mention]) -> None:
        self._process, self._wanted = process, wanted
        self._subjects: dict[Hashable, int] = {}
        parties = {thread.tid: Party(process.pid, thread.tid, thread.name) for thread in process.threads}
        self._holds: dict[Hashable, tuple[Party, Mention]] = {}  # only of locks that are waited for
        for lock in wanted.values():
            if len(holders.get(lock.identity, ())) == 1:
                ((tid, taken),) = holders[lock.identity].items()
                self._holds[lock.identity] = parties[tid], taken
        mentions = [*wanted.values(), *(taken for _, taken in self._holds.values())]
        pairs = {(one.name, one.identity) for one in mentions if one.identity}
        self._names_mislead = not len(pairs) == len(dict(pairs)) == len({identity for _, identity in pairs})

    def _subject(self, identity: Hashable) -> int:
        return self._subjects.setdefault(identity or object(), len(self._subjects) + 1)

    def _name(self, lock: Mention) -> str:
        """Where one name is of several locks, or one lock has several, a number says which lock is meant."""
        return f"{lock.name} #{self._subject(lock.identity)}" if self._names_mislead and lock.identity else lock.name

    def held(self) -> Iterator[HeldLock]:
        for holder, taken in self._holds.values():
            yield HeldLock(self._name(taken), holder, taken.at, self._subject(taken.identity))

    def wait_of(self, thread: Thread) -> Wait | None:
        wait = thread.wait
        if wait is None or wait.kind is not WaitKind.NATIVE:
            return wait
        if lock := self._wanted.get(thread.tid):
            found = Wait(WaitKind.LOCK, self._name(lock), timed=wait.timed, subject=self._subject(lock.identity))
            if lock.identity not in self._holds:
                return found
            holder, taken = self._holds[lock.identity]
            return replace(found, holder=holder, taken_at=taken.at, scoped=True)
        kind, caller = _standard_call(thread)
        return wait if kind is None else replace(self._standard_wait(thread, kind, caller), timed=wait.timed)

    def _standard_wait(self, thread: Thread, kind: WaitKind, caller: Frame | None) -> Wait:
        others = [other for other in self._process.threads if other is not thread and other.frames and not other.main]
        if kind in (WaitKind.THREAD, WaitKind.EXIT) and len(others) == 1 and thread.main:
            return Wait(kind, others[0].name if kind is WaitKind.THREAD else "", threads=(others[0].tid,))
        called = source_locks.only_receiver(caller, _METHODS) if caller else None
        if called is None:
            return Wait(kind)
        # Only the user's frames have variables. Idle workers of a library's pool would otherwise never fold.
        return Wait(kind, called.name, subject=self._subject(called.identity) if called.at.origin == "user" else 0)


def _with_holds(holders: _Holders, tid: int, locks: tuple[Mention, ...]) -> _Holders:
    more = {lock.identity: {tid: lock, **holders.get(lock.identity, {})} for lock in locks if lock.identity}
    return holders | more if more else holders


def _surely_held(thread: Thread) -> Iterator[Mention]:
    for frame in thread.frames:
        yield from source_locks.entered_above(frame)
    for callee, frame in pairwise(thread.frames):
        yield from source_locks.entered_before_calling(frame, callee)


def _readings(thread: Thread) -> list[Reading]:
    """Empty unless it may be waiting for a lock."""
    wait, frames = thread.wait, thread.frames
    if wait is None or wait.kind is not WaitKind.NATIVE or not frames or _standard_call(thread)[0]:
        return []
    if wait.detail and not is_interpreter(wait.detail):
        return []
    is_entering_a_condition = frames[0].origin == "standard" and frames[0].function == "__enter__" and len(frames) > 1
    return source_locks.readings(frames[1] if is_entering_a_condition else frames[0])


def _choose(readings: dict[int, list[Reading]], holders: _Holders) -> dict[int, Reading]:
    """By thread. Of a line that can be read in several ways, only one way must fit what the other threads hold."""
    chosen = {tid: found[0] for tid, found in readings.items() if len(found) == 1}
    unsure = {tid: found for tid, found in readings.items() if len(found) > 1}
    if prod(map(len, unsure.values())) > _MOST_COMBINATIONS:
        return chosen
    combinations = (dict(zip(unsure, one, strict=True)) for one in product(*unsure.values()))
    possible = [combination for combination in combinations if _is_possible(combination, holders)]
    for tid in unsure:
        if len(ways := {combination[tid] for combination in possible}) == 1:
            chosen[tid] = ways.pop()
    return chosen


def _is_possible(combination: dict[int, Reading], holders: _Holders) -> bool:
    """No lock would have two holders, and each that is waited for would have one."""
    for tid, reading in combination.items():
        holders = _with_holds(holders, tid, reading.held)
    for reading in combination.values():
        if any(len(holders.get(lock.identity, ())) > 1 for lock in reading.held):
            return False
        if reading.wanted and reading.wanted.identity and reading.wanted.identity not in holders:
            return False
    return True


def _may_have_let_go(thread: Thread) -> bool:
    kind, caller = _standard_call(thread)
    return kind is WaitKind.CONDITION or (caller is not None and caller.origin == "standard")


def _standard_call(thread: Thread) -> tuple[WaitKind | None, Frame | None]:
    """The kind of wait, and the frame that asked for it. The outermost wait is the one that the program called."""
    kind, caller = None, None
    for frame, above in zip_longest(thread.frames, thread.frames[1:]):
        if frame.origin != "standard":
            break
        if found := _kind_of(frame):
            kind, caller = found, above
    return kind, caller


def _kind_of(frame: Frame) -> WaitKind | None:
    """The source may be unreadable, so the class is looked up only where the module and the function leave a choice."""
    by_class = {
        owner: kind
        for (module, function, owner), kind in _CALLS.items()
        if function == frame.function and frame.file.endswith(f"/{module.replace('.', '/')}.py")
    }
    return by_class.get(source_locks.class_at(frame)) if len(by_class) > 1 else next(iter(by_class.values()), None)
