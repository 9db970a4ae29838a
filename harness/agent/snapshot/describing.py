"""Write down every thread of this process: its stack, what it waits on, and who could end that wait."""

from __future__ import annotations

import sys
import threading

from ..cpython import origins
from ..frames import naming, stacks, variables
from ..frames.census import Census
from ..hooks import file_locks, locks, processes, threads
from ..originals import Real
from ..recording import journal
from ..wire import records
from ..wire.snapshot import (
    FileLockFacts,
    HoldFacts,
    LiveThread,
    LockFacts,
    Request,
    Signallers,
    Snapshot,
    TaskFacts,
    WaitFacts,
)
from ..wire.wait_kinds import ACROSS_PROCESSES, SHARED, SIGNALS
from . import callbacks, channels, holders, interruptions, running, waits, waking
from .fields import RELEASING, Field
from .polls.describing import Polls
from .signallers import Search
from .slots import Slots
from .tasks.describing import Tasks
from .workers import Workers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any, Mapping, Sequence

_LOCKS = ("lock", "rlock", "shared_lock", "semaphore")
_MOST_HELD = 2000
_MOST_NAMED = 200  # of the held locks
_MOST_SEARCHED = 16  # of the waits in native code, for a lock of an extension


def write(request: Request, handler: CodeType) -> None:
    """`handler` is the signal handler that has called this, on top of one thread's own frames.

    The collector must be paused, so that our own cycles, which hold the program's objects, stay in the youngest
    generation.
    """
    snapshot, of_tasks, suspended = _Describer(request, handler).snapshot_and_tasks()
    frames = {**stacks.of_threads(handler), **of_tasks}
    if request.variables:
        snapshot = snapshot._replace(threads=[_with_variables(one, frames) for one in snapshot.threads])
    if not request.last:
        Real.collect(0)
        variables.forget([frame for stack in [*frames.values(), suspended] for frame in stack])
    journal.write(snapshot)
    if request.last:
        _save_the_rest()


def _variables(stack: Sequence[stacks.Site], frames: list[FrameType]) -> list[list[tuple[str, str]]]:
    """Those of each site. The thread may have moved on, and a deep stack has been cut."""
    left: dict[stacks.Site, list[FrameType]] = {}
    for frame in reversed(frames):
        left.setdefault((frame.f_code.co_filename, frame.f_lineno or 0, frame.f_code.co_name), []).append(frame)
    found = [left[site].pop() if left.get(site) else None for site in stack]
    return [variables.of_frame(one) if one and waits.in_users_code([one]) else [] for one in found]


def _with_variables(thread: LiveThread, frames: Mapping[int, list[FrameType]]) -> LiveThread:
    """`frames` has those of the tasks too."""
    if thread.wait:
        tasks = [one._replace(variables=_variables(one.stack, frames.get(one.id, []))) for one in thread.wait.tasks]
        thread = thread._replace(wait=thread.wait._replace(tasks=tasks))
    return thread._replace(variables=_variables(thread.stack, frames.get(thread.ident, [])))


def _save_the_rest() -> None:
    """The process is about to be killed, and its exit handlers and buffered output with it."""
    processes.record_fatal_exception()
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except (OSError, ValueError, RuntimeError, AttributeError):
            pass
    journal.write(records.Answering(step=records.FLUSHED))


def _subjects(wait: waits.BlockingCall) -> list[Any]:
    if wait.kind == "futures":
        return [future for future in wait.subject or () if future._state != "FINISHED"]
    return [wait.subject]


def _programs_frames(frames: list[FrameType]) -> list[FrameType]:
    """Without those of the agent, of a test runner, and of threading's start of the thread."""

    def starts_the_thread(frame: FrameType) -> bool:
        return origins.installed_module(frame) == "threading" and frame.f_code.co_name.startswith("_bootstrap")

    frames = waits.below_the_runner(frames)
    return [frame for frame in frames if not stacks.is_ours(frame.f_code) and not starts_the_thread(frame)]


def _joined(wait: waits.BlockingCall, ident: int) -> list[int]:
    """The threads for whose end the thread `ident` waits."""
    if wait.kind == "exit":
        return [one.ident for one in threading.enumerate() if one.ident and not one.daemon and one.ident != ident]
    return [wait.subject.ident] if wait.kind == "thread" else []


class _Describer:
    def __init__(self, request: Request, handler: CodeType) -> None:
        self._futexes, self._lock_files = request.futexes, request.lock_files
        self._handler, self._census = handler, Census(gently=request.gently)
        self._registered = None if request.proven or not self._census.complete else callbacks.Registered(self._census)
        self._frames = stacks.of_threads(handler)
        self._stacks = {ident: stacks.sites(frames) for ident, frames in self._frames.items()}
        self._holders = holders.Holders(self._frames, self._census)
        self._waits = {
            ident: waits.of_thread(frames, self._holders.wanted_by(ident)) for ident, frames in self._frames.items()
        }
        self._channels = channels.of_live_threads(self._frames, lambda ident: self._waits[ident] is None)
        workers = Workers(self._frames, self._waits)
        self._tasks = Tasks(self._frames, self._waits, workers, self._census)
        self._handlers = list(filter(None, map(callbacks.code_of, callbacks.signal_handlers())))
        self._extension_locks: dict[int, tuple[str, threads.Record] | None] = {}  # by the address of the futex
        self._names: dict[int, str] = {}
        self._searched: set[object] = set()  # each object with the code in which its name has been looked for
        self._search = Search(
            {**self._frames, **self._tasks.frames},
            {**self._waits, **self._tasks.waits},
            self._who,
            self._tasks.ended,
        )
        self._slots = Slots(self._frames, workers, self._holders, self._search)
        self._locks_called: dict[str, dict[int, int]] = {}  # the number of each among its namesakes, by its id
        self._polls = Polls(self._frames, self._holders, self._wait, self._who)
        self._polling_tasks = {task.id: task for task in self._tasks.that_may_poll()} if self._registered else {}
        for ident, wait in self._waits.items() if self._registered else ():
            if wait is None or wait.timed:
                self._polls.look_at(ident, self._frames[ident], ident)
        for task in self._polling_tasks.values():
            self._polls.look_at(task.id, task.frames, task.loop.ident)

    def snapshot_and_tasks(self) -> tuple[Snapshot, dict[int, list[FrameType]], list[FrameType]]:
        """With the frames of the tasks that are shown, by id, and those of all tasks."""
        return self._snapshot(), self._tasks.frames, self._tasks.every_frame

    def _snapshot(self) -> Snapshot:
        held = self._holders.held()
        lost = [one for one in held if one[1].lost_in][:20]
        others = [one for one in held if not one[1].lost_in][:_MOST_HELD]
        described = [self._thread(ident) for ident in self._frames if self._frames[ident]]
        return Snapshot(
            step=records.DESCRIBED,
            threads=self._with_reach(described, self._registered) if self._registered else described,
            ended=[record.facts("ended") for record in threads.ended if record.pid == Real.getpid()],
            complete=self._census.complete,
            dead_holders=channels.of_the_dead(),
            file_locks=[
                FileLockFacts(number, inode, self._who(record), site)
                for number, (inode, record, site) in list(file_locks.takers.items())[-_MOST_NAMED:]
            ]
            + self._polls.made_here(self._lock_files),
            held_at_fork=[
                LockFacts(self._lost_lock_name(lock, record), self._who(record), hold.site, subject=id(lock))
                for lock, record, hold in lost
            ],
            held=[self._held(*one, named=count < _MOST_NAMED) for count, one in enumerate(others)],
        )

    def _held(self, lock: object, record: threads.Record, hold: holders.Hold, *, named: bool) -> LockFacts:
        holder = self._who(record)
        frames = self._frames[record.ident] if holder.fate == "alive" and named else []
        frames = [frame for frame in frames if frame.f_code is hold.code] or frames
        name = self._name(lock, frames)
        name = self._distinct(name, lock) if name else self._lost_lock_name(lock, record)
        holder = holder._replace(started_at=(), last_stack=())
        return LockFacts(name, holder, hold.site, subject=id(lock), task=self._tasks.that_took(hold))

    def _thread(self, ident: int) -> LiveThread:
        thread = threading._active.get(ident)  # type: ignore[attr-defined]
        record, wait, frames = threads.by_ident.get(ident), self._waits[ident], self._frames[ident]
        if record is not None and not record.ended_at:
            facts = record.facts("alive")
        else:
            facts = records.ThreadFacts(pid=0, tid=getattr(thread, "native_id", 0) or 0, name=threads.name_of(thread))
        is_blocked = wait is not None and not wait.timed
        within = self._search.reach(record) if record and not is_blocked else None
        return LiveThread(
            ident=ident,
            facts=facts if thread is None else facts._replace(name=threads.name_of(thread)),
            stack=self._stacks[ident],
            wait=self._with_polls(ident, self._wait(wait, ident) if wait else self._extension_lock(facts.tid, frames)),
            channels=self._channels.get(ident, ()),
            may_read=is_blocked or channels.may_use_one(within),
            may_unlock=within is None or not within.complete or within.calls_any(RELEASING),
            looping=waits.is_looping(frames),
            daemon=thread is not None and thread._daemonic,
            main=None if thread is None else thread is threading.main_thread(),
            running_task=self._tasks.running_on(ident),
        )

    def _with_polls(self, ident: int, facts: WaitFacts | None) -> WaitFacts | None:
        """The thread's wait and those of its tasks, with what a loop polls for in place of its pause."""

        def of_task(task: TaskFacts) -> TaskFacts:
            return task._replace(wait=self._polls.wait(task.id, self._tasks.waits[task.id], task.wait))

        facts = self._polls.wait(ident, self._waits[ident], facts)
        return facts._replace(tasks=[of_task(one) for one in facts.tasks]) if facts and facts.tasks else facts

    def _who(self, record: threads.Record, *, left_work: bool = False) -> records.ThreadFacts:
        alive = threads.by_ident.get(record.ident) is record and record.ident in self._frames and not record.ended_at
        return record.facts("lost" if record.lost_in else "alive" if alive else "ended", left_work=left_work)

    def _extension_lock(self, tid: int, frames: list[FrameType]) -> WaitFacts | None:
        address = self._futexes.get(tid, 0)
        if address and address not in self._extension_locks and len(self._extension_locks) < _MOST_SEARCHED:
            self._extension_locks[address] = holders.of_extension_lock(address, frames)
        found = self._extension_locks.get(address)
        return found and WaitFacts("rlock", found[0], hold=HoldFacts(holder=self._who(found[1])), subject=address)

    def _with_reach(self, described: list[LiveThread], registered: callbacks.Registered) -> list[LiveThread]:
        """Mark the waits that no running code leads to."""
        now = stacks.of_threads(self._handler)
        actors = {one.ident: self._actor(one, now.get(one.ident, [])) for one in described}
        for ident, actor in actors.items():
            if self._polls.still_polls(ident, now.get(ident, [])):
                actor.loop = self._polls.loop_of(ident)
        tasks, by_id = self._tasks.actors(actors, set(filter(self._polls.has, self._polling_tasks)))
        by_id.update((ident, [one]) for ident, one in actors.items())
        idents = {one.facts.tid: one.ident for one in described}

        def needed(wait: WaitFacts) -> list[waking.Actor]:
            holder = [idents.get(wait.hold.holder.tid, 0)] if wait.hold else []
            return [one for ident in [*wait.idents, *holder] for one in by_id.get(ident, ())]

        for thread in described:
            if thread.wait:
                actors[thread.ident].needs = needed(thread.wait)
        for ident in self._polling_tasks:
            by_id[ident][0].loop = self._polls.loop_of(ident)
        for ident, (actor, *_) in by_id.items():
            if actor.loop:
                self._polls.put_to_sleep(ident, actor, needed)
        waking.wake_up([*actors.values(), *tasks], self._tasks.callbacks(), registered, self._search.of_the_dead)

        def marked(wait: WaitFacts, ident: int) -> WaitFacts:
            own = [task._replace(wait=marked(task.wait, task.id)) for task in wait.tasks]
            actor, is_reached = by_id[ident][0], any(one.awake for one in by_id[ident])
            has_left = self._polls.has(ident) and actor.loop is None
            return wait._replace(
                out_of_reach=not is_reached,
                fed=any(one.is_fed for one in by_id[ident]),
                handed_on=wait.handed_on or actor.is_handed_on or has_left,
                uses_channels=actor.loop is not None and channels.may_use_one(actor.loop.add_rounds(running.Running())),
                tasks=own,
            )

        return [one._replace(wait=marked(one.wait, one.ident)) if one.wait else one for one in described]

    def _actor(self, thread: LiveThread, frames_now: list[FrameType]) -> waking.Actor:
        wait, stack = self._waits[thread.ident], self._frames[thread.ident]
        frames = _programs_frames(wait.callers if wait and wait.callers else stack)
        if wait is None or thread.wait is None or wait.timed or wait.kind in ACROSS_PROCESSES:
            actor = waking.Actor(frames, awake=True)
            actor.subjects, actor.signals = (_subjects(wait), wait.signals) if wait else ([], ())
            return actor
        if wait.kind == "event_loop":  # it ends with its main task, if it has one
            return waking.Actor(frames, awake=not thread.wait.idents)
        has_moved = frames_now[:1] != stack[:1]
        actor = waking.Actor(frames, awake=has_moved or bool(thread.main and callbacks.may_interrupt_main()))
        is_owned = thread.wait.hold is not None and thread.wait.hold.scoped
        if not is_owned and wait.kind not in ("thread", "exit", "rlock", "import"):
            actor.subjects, actor.signals = _subjects(wait), SIGNALS.get(wait.kind, ("release",))
        actor.needs_all = wait.kind == "exit"
        actor.lock = wait.subject if wait.kind == "lock" else None
        return actor

    def _wait(self, wait: waits.BlockingCall, ident: int) -> WaitFacts:
        kind, subject, subjects = wait.kind, wait.subject, _subjects(wait)
        workers, pool = self._slots.of_wait(wait, subjects)
        facts = WaitFacts(
            kind=kind,
            name=self._name_of_wait(wait),
            detail=f"{subject._count} of {subject._parties} have arrived" if kind == "barrier" else "",
            timed=wait.timed,
            hold=self._hold(wait),
            idents=[*_joined(wait, ident), *workers],
            children=[subject.pid] if kind == "process" else (),
            signallers=self._signallers(wait),
            strangers=self._search.strangers(subject) if kind in SHARED else (),
            repeats=waits.repeats(kind, waits.in_users_code(wait.callers)),
            pool=pool,
            interruption=interruptions.of_wait(wait, ident, self._handlers, self._census),
            signalled_further_up=waits.signalled_further_up(wait),
            tasks=self._tasks.of_loop(ident, self._search, self._distinct),
            subject=wait.identity,
        )
        return self._tasks.of_thread(ident, facts, subjects)

    def _hold(self, wait: waits.BlockingCall) -> HoldFacts | None:
        if wait.kind in ("lock", "rlock"):
            held = self._holders.of_lock(wait.subject)
            if held and held.record:
                return HoldFacts(self._who(held.record), held.site, held.scoped, self._tasks.that_took(held))
        elif wait.kind == "import":
            owner = {**{one.ident: one for one in threads.lost}, **threads.by_ident}.get(wait.subject.owner)
            if owner:
                return HoldFacts(holder=self._who(owner), scoped=True)
        elif wait.kind == "shared_lock":
            taker = locks.shared_taker(wait.subject)
            if taker:
                pid, tid, name, site = taker
                return HoldFacts(holder=records.ThreadFacts(pid=pid, tid=tid, name=name), taken_at=site)
        return None

    def _signallers(self, wait: waits.BlockingCall) -> Signallers:
        methods = wait.signals if wait.kind in SIGNALS else ()
        held = self._holders.of_lock(wait.subject) if wait.kind == "lock" else None
        if held and not held.scoped:  # the lock may serve as a signal, which another thread gives
            methods = ("release",)
        return self._search.signallers(methods, _subjects(wait)) if methods else Signallers()

    def _name_of_wait(self, wait: waits.BlockingCall) -> str:
        if wait.kind in ("exit", "event_loop"):
            return ""
        if wait.kind == "import":
            return str(wait.subject.name)
        if wait.kind == "thread":
            return threads.name_of(wait.subject)
        if type(wait.subject) is Field:
            return wait.subject.title(waits.in_users_code(wait.callers))
        name = self._name(wait.subject, wait.callers)
        return self._distinct(name, wait.subject) if name and wait.kind in _LOCKS else name

    def _name(self, subject: object, callers: list[FrameType]) -> str:
        place = id(subject), *(id(frame.f_code) for frame in callers[:4])
        if not self._names.get(id(subject)) and place not in self._searched:
            self._searched.add(place)
            users = waits.in_users_code(callers)
            self._names[id(subject)] = naming.name_of(subject, users) or naming.name_of(subject, callers)
        return self._names[id(subject)]

    def _distinct(self, name: str, lock: object) -> str:
        """Two locks are often the same attribute of two objects, or the same parameter in two threads."""
        namesakes = self._locks_called.setdefault(name, {})
        number = namesakes.setdefault(id(lock), len(namesakes) + 1)
        return name if number == 1 else f"{name} #{number}"

    def _lost_lock_name(self, lock: object, record: threads.Record) -> str:
        spaces = [naming.attributes(sys.modules.get(module)) for module in {module for _, module in record.codes}]
        named = (name for space in spaces for name, value in space.items() if value is lock)
        name = self._names.get(id(lock)) or next(named, "")
        return name and self._distinct(name, lock)
