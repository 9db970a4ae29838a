"""Add what the library of `--native` has recorded to the evidence about each process."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from ...model.evidence import (
    Evidence,
    Fate,
    Fork,
    Party,
    Pool,
    Primitive,
    Process,
    Signal,
    Stack,
    Taker,
    Thread,
    Wait,
    WaitKind,
)
from ...model.libraries import has_symbol, library_of, own_frames
from .records import Action, Hold, Kind, Records, State, ThreadRecord
from .signallers import SIGNALS, Signallers, latest

_PRIMITIVES = {
    Kind.MUTEX: Primitive.MUTEX,
    Kind.READ_LOCK: Primitive.READ_LOCK,
    Kind.WRITE_LOCK: Primitive.WRITE_LOCK,
    Kind.ONCE: Primitive.ONCE,
    Kind.CONDITION: Primitive.CONDITION,
    Kind.SEMAPHORE: Primitive.SEMAPHORE,
    Kind.BARRIER: Primitive.BARRIER,
}
_FATES = {State.ENDED: Fate.ENDED, State.LOST: Fate.LOST}
_LOCK_SIZE = 56  # of the largest, which is a read-write lock
_MOST_WAITS = 64  # whose signallers are looked for in one process; the work grows with the square of its threads


def add(evidence: Evidence, records: Mapping[int, Records], started: float) -> Evidence:
    """`started` is when the run began."""
    processes = [
        _Recorded(evidence, process, records, started).process() if process.pid in records else process
        for process in evidence.processes
    ]
    return replace(evidence, processes=tuple(processes))


class _Recorded:
    def __init__(self, evidence: Evidence, process: Process, records: Mapping[int, Records], started: float) -> None:
        self._process, self._everywhere, self._started = process, records, started
        self._own = records[process.pid]
        self._records = self._own.threads
        self._alive = {record.tid: record for record in self._records if record.state is State.ALIVE}
        self._threads = {thread.tid: thread for one in evidence.processes for thread in one.threads}
        self._libraries = {thread.tid: set(map(library_of, thread.native_frames)) for thread in process.threads}
        lost = process.fork.lost if process.fork else ()
        self._known_to_python = {party.tid: party for party in (*process.ended_threads, *lost)}

    def process(self) -> Process:
        process = self._process
        alike = Counter(thread.native_frames for thread in process.threads)  # Idle workers matter least.
        chosen = {one.tid for one in sorted(process.threads, key=lambda one: alike[one.native_frames])[:_MOST_WAITS]}
        threads = [self._thread(thread, is_chosen=thread.tid in chosen) for thread in process.threads]
        return replace(process, threads=tuple(threads), fork=self._fork(), recorded=True)

    def _fork(self) -> Fork | None:
        """Without an agent, only the records know of it."""
        fork = self._process.fork
        lost = [record for record in self._records if record.state is State.LOST and record.is_of_a_library]
        parties = {party.tid: party for party in (fork.lost_native if fork else ())}
        parties |= {party.tid: party for party in map(self._party, lost)}
        return replace(fork or Fork("MainThread", ()), lost_native=tuple(parties.values())) if lost else fork

    def _thread(self, thread: Thread, *, is_chosen: bool) -> Thread:
        record, wait = self._alive.get(thread.tid), thread.wait
        if record and record.started:
            thread = replace(thread, starter=self._name(record.starter), started_at=own_frames(record.started.frames))
        if wait is None:
            return thread
        if wait.kind not in (WaitKind.NATIVE, WaitKind.MUTEX):  # A job may end a wait of Python's, through a callback.
            is_in_doubt = is_chosen and Signallers(self._records, record, wait).has_a_job_outstanding()
            return replace(thread, wait=replace(wait, incomplete=True)) if is_in_doubt else thread
        if self._own.is_shared(wait.subject):  # The records are of one process alone.
            return replace(thread, wait=replace(wait, incomplete=True))
        if record and record.awaited and wait.primitive is None:
            wait = replace(wait, primitive=_PRIMITIVES.get(record.awaited_kind))
        if wait.primitive is Primitive.STATIC_GUARD and not wait.holder:
            return replace(thread, wait=self._with_a_lost_initialiser(wait, thread))
        if wait.primitive and wait.primitive.is_lock:
            return replace(thread, wait=self._with_holder(wait, thread))
        wait = replace(wait, recorded=bool(record and record.awaited and record.awaited_kind in SIGNALS))
        if not (self._own.is_complete and is_chosen):
            return replace(thread, wait=replace(wait, incomplete=True))
        return replace(thread, wait=self._with_signallers(wait, thread, record))

    def _with_holder(self, wait: Wait, waiter: Thread) -> Wait:
        holds = [(record, hold) for record in self._records for hold in record.held if self._keeps_out(hold, wait)]
        if wait.holder:  # The lock's own word for its holder is surer.
            holds = [(record, hold) for record, hold in holds if self._tid(record) == wait.holder.tid]
        if not holds:
            return self._behind_a_writer(wait, waiter)
        record, hold = min(holds, key=lambda pair: self._likelihood_of_release(pair[0], waiter))
        taken_at = next(iter(own_frames(hold.site.frames)), None)
        return replace(wait, kind=WaitKind.MUTEX, holder=self._party(record), taken_at=taken_at)

    def _with_a_lost_initialiser(self, wait: Wait, waiter: Thread) -> Wait:
        """No thread ends inside an initialiser. So if a child's only thread is not in it, a lost one was."""
        fork, own = self._fork(), own_frames(waiter.native_frames)
        lost = [*fork.lost, *fork.lost_native] if fork else []
        if not lost or len(self._process.threads) > 1 or not own or not all(map(has_symbol, own)):
            return wait
        if own[0].function in (frame.function for frame in own[1:]):
            return wait
        holder = lost[0] if len(lost) == 1 else Party(lost[0].pid, -1, "another thread", Fate.LOST)
        return replace(wait, kind=WaitKind.MUTEX, holder=replace(holder, lost_in=lost[0].lost_in))

    def _keeps_out(self, hold: Hold, wait: Wait) -> bool:
        """A lock that one thread has released for another is no longer to be trusted."""
        if not _is_awaited(hold.lock, hold.kind, wait) or (hold.lock, hold.kind) in self._own.stale_holds:
            return False
        if hold.kind is Kind.READ_LOCK and wait.primitive is Primitive.READ_LOCK:
            return False
        return not any(latest(record, Action.RELEASED_FOR_ANOTHER, hold.lock) for record in self._records)

    def _likelihood_of_release(self, holder: ThreadRecord, waiter: Thread) -> int:
        """A writer needs all the readers to leave, so the one to name is the least likely to do so."""
        if holder.state is not State.ALIVE or holder.tid == waiter.tid:
            return 0
        wait = self._threads[holder.tid].wait if holder.tid in self._threads else None
        if wait is None or wait.timed:
            return 3
        return 1 if wait.holder or wait.threads or (wait.primitive and wait.primitive.is_lock) else 2

    def _behind_a_writer(self, wait: Wait, waiter: Thread) -> Wait:
        """A lock that prefers writers lets no reader in while one of them waits."""
        if wait.primitive is not Primitive.READ_LOCK or wait.holder:
            return wait
        writers = [one for one in self._alive.values() if one.awaited_kind is Kind.WRITE_LOCK and one.tid != waiter.tid]
        waiting = [one.tid for one in writers if _is_awaited(one.awaited, Kind.WRITE_LOCK, wait)]
        return replace(wait, threads=tuple(waiting[:1]))

    def _with_signallers(self, wait: Wait, waiter: Thread, record: ThreadRecord | None) -> Wait:
        signallers = Signallers(self._records, record, wait)
        lost = [one for one in self._records if one.state is State.LOST]
        inside = [one for one in lost if wait.detail in map(library_of, own_frames(self._stack(one) + one.routine))]
        gone = [self._party(one) for one in signallers.lost(inside)]
        gone += [self._ended_worker(one, signallers) for one in signallers.ended()]
        able = [tid for tid, libraries in self._libraries.items() if wait.detail in libraries and tid != waiter.tid]
        owing = signallers.busy() or [one for one in signallers.fresh_helpers() if one.tid in able]
        if (gone or owing) and signallers.may_await_another_thing(self._own.memory):
            return replace(wait, able=tuple(able), incomplete=True)
        wait = replace(wait, gone=tuple(gone), able=tuple(able), owed_by=tuple(one.tid for one in owing))
        if last := signallers.last():
            wait = replace(wait, last_signal=Signal(self._party(last[0]), own_frames(last[1].site.frames)))
        if not (gone or owing) and signallers.is_in_doubt(has_forgotten=self._own.has_forgotten):
            wait = replace(wait, incomplete=True)
        if any(party.fate is Fate.LOST for party in gone):
            return wait
        if pool := signallers.exhausted_pool():
            tids = tuple(worker.tid for worker in pool)
            slots = Pool(size=len(tids), takers=tuple(map(Taker, tids)), executor=True)
            return replace(wait, threads=tids, pool=slots, owed_by=())
        return replace(wait, signalled_further_up=next(iter(signallers.own_signal()), None))

    def _ended_worker(self, record: ThreadRecord, signallers: Signallers) -> Party:
        stopper, stack = signallers.stopper_of(record)
        party = replace(self._party(record), left_work=True)
        return replace(party, stopper=self._name(stopper), stopped_at=own_frames(stack)) if stopper else party

    def _name(self, tid: int) -> str:
        known = self._threads.get(tid) or self._known_to_python.get(tid)
        return known.name if known else f"thread {tid}"

    def _in_the_parent(self, lost: ThreadRecord) -> ThreadRecord | None:
        parent = self._everywhere.get(lost.lost_from)
        same = (one for one in (parent.threads if parent else ()) if one.slot == lost.slot)
        return next((one for one in same if (one.routine, one.starter) == (lost.routine, lost.starter)), None)

    def _tid(self, record: ThreadRecord) -> int:
        """A thread that had not begun at the fork has its id only in the parent."""
        twin = None if record.tid else self._in_the_parent(record)
        return twin.tid if twin else record.tid

    def _stack(self, record: ThreadRecord) -> Stack:
        """Where it was last seen. A lost thread still runs in the parent."""
        thread = self._threads.get(self._tid(record)) if record.state is not State.ENDED else None
        if thread and own_frames(thread.native_frames):
            return thread.native_frames
        site = record.uses[0].site if record.uses else record.first_lock_site
        return site.frames if site else ()

    def _party(self, record: ThreadRecord) -> Party:
        pid, tid = self._process.pid, self._tid(record)
        if record.state not in _FATES:
            return Party(pid, tid, self._name(tid))
        if not record.is_of_a_library and tid in self._known_to_python:
            return self._known_to_python[tid]
        stack = self._stack(record)
        return Party(
            record.lost_from or pid,
            tid or -1 - record.slot,
            f"native thread {tid}" if tid else "a native thread",
            _FATES[record.state],
            starter=self._name(record.starter) if record.starter else "",
            started_at=own_frames(record.started.frames) if record.started else (),
            ended_after=record.ended_at - self._started if record.ended_at else None,
            last_frames=stack,
            lost_in=record.lost_in,
            runs=_main_function(own_frames(stack) + own_frames(record.routine)),
        )


def _is_awaited(lock: int, kind: Kind, wait: Wait) -> bool:
    """The kernel knows only the futex, which comes first in every lock but a read-write one."""
    if kind in (Kind.READ_LOCK, Kind.WRITE_LOCK):
        return wait.primitive in (Primitive.READ_LOCK, Primitive.WRITE_LOCK) and 0 <= wait.subject - lock < _LOCK_SIZE
    return wait.subject == lock


def _main_function(stack: Stack) -> str:
    """The outermost that has a name of its own, which a lambda or a closure lacks. Or else the library's name."""
    named = [frame.function for frame in stack if has_symbol(frame)]
    plain = [name for name in named if "{" not in name and "operator()" not in name]
    return next(reversed(plain or named or [library_of(frame) for frame in stack[-1:]]), "")
