"""Join what the kernel, the agents, py-spy and the native stacks say about each thread."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from ...agent.wire.snapshot import WaitFacts
from ...model.evidence import (
    Activity,
    EndedProcess,
    Evidence,
    Fate,
    Fork,
    Frame,
    Party,
    Primitive,
    Process,
    Task,
    Thread,
    Wait,
    WaitKind,
)
from ...model.libraries import library_of, only_relays, waiting_in
from ..journal import Journal
from ..linux import procfs
from ..linux.descriptors import Descriptors
from ..native import waits
from ..native.stacks import NativeStacks
from . import frames, kernel_waits, records
from .file_locks import FileLocks
from .peers import Peers
from .python_threads import PythonThreads
from .records import PythonThread

_MOST_ENDED = 50
_EXIT_FUNCTIONS = ("_shutdown", "_python_exit", "_exit_function")  # of threading, executors and multiprocessing


def _has_a_poll(facts: WaitFacts) -> bool:
    """Such a wait goes on however fast its loop spins."""
    return facts.polled or any(task.wait.polled for task in facts.tasks)


class Assembly:
    def __init__(
        self,
        journal: Journal,
        descriptors: Descriptors,
        places: Mapping[int, tuple[int, str]],
        python: PythonThreads,
        native: NativeStacks,
        started: float,
        kernel: Mapping[int, kernel_waits.KernelWait],
        activities: Mapping[int, Activity],
        ignored: set[int],
    ) -> None:
        sample = descriptors.sample
        self._journal, self._sample, self._places, self._python = journal, sample, places, python
        self._started, self._kernel, self._activities, self._ignored = started, kernel, activities, ignored
        self._native = native
        self._names = {thread.tid: thread.name for found in python.by_process.values() for thread in found}
        self._peers = Peers(journal, sample, kernel)
        self._file_locks = FileLocks(journal, descriptors, started, self._ended_process)
        self._live = {state.tid: state for state in sample.threads()}

    def evidence(self) -> Evidence:
        return Evidence(self.processes(), self._ended(), notes=tuple(self._python.notes))

    def processes(self) -> tuple[Process, ...]:
        return tuple(self._process(pid) for pid in self._places)

    def _process(self, pid: int) -> Process:
        log, (parent, command) = self._journal.of(pid), self._places[pid]
        ended, held = (log.snapshot.ended, log.snapshot.held) if log.snapshot else ((), ())
        return Process(
            pid,
            parent,
            command,
            tuple(sorted(self._threads(pid), key=lambda thread: not thread.main)),
            self._fork(pid),
            tuple(records.party(record, self._started) for record in ended),
            tuple(records.held_lock(lock, self._started) for lock in held),
            works_for=log.order.pid if log.order else 0,
            incomplete=pid in self._python.unanswered,
        )

    def _threads(self, pid: int) -> list[Thread]:
        """Those that the kernel lists, and then those that only Python knows. One without an id gets a negative one."""
        found = [t if t.tid else replace(t, tid=-index) for index, t in enumerate(self._python.by_process[pid], 1)]
        every = {state.tid: PythonThread(0, state.tid, "", ()) for state in self._sample.processes[pid]}
        every.update((thread.tid, thread) for thread in found)
        tids = {thread.ident: thread.tid for thread in found}
        tids.update((task.id, task.id) for thread in found for task in thread.tasks)
        return [self._thread(pid, thread, tids) for thread in every.values() if thread.tid not in self._ignored]

    def _thread(self, pid: int, thread: PythonThread, tids: Mapping[int, int]) -> Thread:
        looping = thread.record.looping if thread.record else frames.is_looping(thread.frames)
        wait = self._wait(pid, thread, tids)
        activity, kernel = self._activities.get(thread.tid, Activity.UNKNOWN), self._kernel.get(thread.tid)
        if wait and kernel and kernel.wait.timed and activity is Activity.IDLE:
            wait = replace(wait, timed=True)
            if looping:  # it polls, but too slowly to be seen at it
                activity = Activity.POLLING
        made = Thread(
            tid=thread.tid,
            name=thread.name or self._name(pid, thread.tid),
            frames=thread.frames,
            native_frames=self._native.frames(thread.tid),
            wait=wait,
            activity=activity,
            main=thread.tid == pid,
            looping=looping,
            may_read=True,
            exiting=any(f.origin == "standard" and f.function in _EXIT_FUNCTIONS for f in thread.frames),
        )
        return records.add_to_thread(made, thread.record) if thread.record else made

    def _name(self, pid: int, tid: int) -> str:
        if name := self._names.get(tid):
            return name
        if name := self._journal.of(pid).threads.get(tid, (0, ""))[1]:
            return name
        if tid == pid and self._python.by_process.get(pid):
            return "MainThread"
        return f"{procfs.text(self._live[tid], 'comm')}/{tid}" if tid in self._live else f"thread {tid}"

    def _wait(self, pid: int, thread: PythonThread, tids: Mapping[int, int]) -> Wait | None:
        kernel = self._kernel.get(thread.tid)
        facts = thread.record.wait if thread.record else None
        if self._activities.get(thread.tid) is Activity.SPINNING and not (facts and _has_a_poll(facts)):
            return None
        if facts:
            return self._completed(self._with_holders(pid, records.wait(facts, tids, self._started), facts), thread.tid)
        if kernel is None:
            return None
        if kernel.gil_holder:
            holders = [tid for ident, tid in tids.items() if ident in kernel.gil_holder and tid != thread.tid]
            holder = Party(pid, holders[0], self._name(pid, holders[0])) if len(holders) == 1 else None
            return replace(kernel.wait, holder=holder)
        if kernel.wait.kind is WaitKind.NATIVE:
            return self._native_wait(pid, thread.tid, kernel)
        return self._peers.add_to(kernel.wait, thread.tid, self._started) if kernel.ends else kernel.wait

    def _with_holders(self, pid: int, wait: Wait, facts: WaitFacts) -> Wait:
        """Those of the file locks and the multiprocessing locks that a thread or its tasks wait for."""
        if wait.kind is WaitKind.FILE_LOCK:
            wait = self._file_locks.add_holder(wait, pid, by_existence=facts.by_existence)
        if wait.kind is WaitKind.SHARED_LOCK and wait.holder and not self._is_alive(wait.holder):
            wait = replace(wait, holder=self._ended_process(wait.holder.pid) or replace(wait.holder, fate=Fate.ENDED))
        pairs = zip(wait.tasks, facts.tasks, strict=True)
        tasks = (replace(task, wait=task.wait and self._with_holders(pid, task.wait, own.wait)) for task, own in pairs)
        return replace(wait, tasks=tuple(tasks))

    def _completed(self, wait: Wait, tid: int) -> Wait:
        """The agent's account of a wait, with what the kernel knows about other processes."""
        wait, kernel = replace(wait, tasks=tuple(map(self._with_peers, wait.tasks))), self._kernel.get(tid)
        if kernel is None or wait.kind is WaitKind.EVENT_LOOP:
            return wait
        if kernel.wait.kind is WaitKind.PIPE_WRITE:
            return self._peers.add_to(kernel.wait, tid, self._started)
        if wait.kind is WaitKind.SHARED_QUEUE and not wait.processes:
            return replace(wait, processes=kernel.wait.processes)
        return wait

    def _native_wait(self, pid: int, tid: int, kernel: kernel_waits.KernelWait) -> Wait:
        fork = self._journal.of(pid).fork
        lost = [*fork.lost_native, *(record.tid for record in fork.lost)] if fork else []
        siblings = [state.tid for state in self._sample.processes[pid]]
        found = waits.recognise(self._native, self._live[tid], [*siblings, *lost])
        wait = replace(kernel.wait, name=found.name, primitive=found.primitive, fork_handler=found.fork_handler)
        word = kernel.mutex_owner
        find = self._shared_mutex_owner if kernel.is_shared else self._mutex_owner
        if word and (owner := find(pid, word) or self._ended_native_owner(pid, tid, word)):
            return replace(wait, kind=WaitKind.MUTEX, primitive=Primitive.MUTEX, holder=owner)
        if found.holder and (owner := self._mutex_owner(pid, found.holder)):
            return replace(wait, kind=WaitKind.MUTEX, holder=owner)
        if found.joined in siblings:
            return replace(wait, kind=WaitKind.THREAD, name=self._name(pid, found.joined), threads=(found.joined,))
        exact = [name for name in map(library_of, self._native.frames(tid)) if not only_relays(name)]
        return replace(wait, detail=waiting_in(exact or kernel.libraries))

    def _ended_native_owner(self, pid: int, waiter: int, owner: int) -> Party | None:
        """Only the agent can say that the process is no fork, in which the owner would have another id."""
        log = self._journal.of(pid)
        if log.has_agent and not log.fork and waits.has_owner_ended(self._native, self._live[waiter], owner):
            return Party(pid, owner, f"native thread {owner}", Fate.ENDED)
        return None

    def _with_peers(self, task: Task) -> Task:
        kernel = self._kernel.get(task.id)
        return replace(task, wait=self._peers.add_to(kernel.wait, task.id, self._started)) if kernel else task

    def _is_alive(self, party: Party) -> bool:
        return party.tid in self._live if self._live else party.pid in self._places

    def _ended_process(self, pid: int) -> Party | None:
        return next((ended.party for ended in self._ended() if ended.party.pid == pid), None)

    def _shared_mutex_owner(self, _: int, tid: int) -> Party | None:
        """It may be a thread of any process. In a forked child, a thread of the parent is still that thread."""
        if state := self._live.get(tid):
            return Party(state.pid, tid, self._name(state.pid, tid))
        owners = [one for one, log in self._journal.processes.items() if tid in log.threads]
        if len(owners) != 1:
            return None
        return self._mutex_owner(owners[0], tid) if owners[0] in self._places else self._ended_process(owners[0])

    def _mutex_owner(self, pid: int, tid: int) -> Party | None:
        """Nothing says that the futex is a mutex's, so its owner field counts only if it names a thread we know."""
        log = self._journal.of(pid)
        state = self._live.get(tid)
        if state and state.pid == pid:
            return Party(pid, tid, self._name(pid, tid))
        if log.fork and tid == log.fork.parent_tid:  # the forking thread has a new id in the child
            return Party(pid, pid, self._name(pid, pid))
        fork = self._fork(pid)
        for lost in (*fork.lost, *fork.lost_native) if fork else ():
            if lost.tid == tid:
                return lost
        if state:
            return None
        ended = {record.tid: record for record in (log.snapshot.ended if log.snapshot else ())}
        if tid in ended:
            return records.party(ended[tid], self._started)
        return Party(pid, tid, log.threads[tid][1], Fate.ENDED) if tid in log.threads else None

    def _fork(self, pid: int) -> Fork | None:
        log = self._journal.of(pid)
        if log.fork is None:
            return None
        held = log.snapshot.held_at_fork if log.snapshot else ()

        def native(tid: int) -> Party:
            libraries = self._kernel[tid].libraries if tid in self._kernel else ()
            stack = self._native.frames(tid) or tuple(Frame(library, 0, "", origin="native") for library in libraries)
            return Party(log.parent, tid, f"native thread {tid}", Fate.LOST, last_frames=stack, lost_in=pid)

        return Fork(
            log.fork.thread,
            frames.stack(log.fork.stack),
            tuple(records.party(record, self._started) for record in log.fork.lost),
            tuple(native(tid) for tid in log.fork.lost_native if tid not in self._ignored),
            tuple(records.held_lock(lock, self._started) for lock in held),
        )

    def _ended(self) -> tuple[EndedProcess, ...]:
        found = []
        for pid, log in self._journal.processes.items():
            if pid not in self._places and (log.origin or log.worker or log.has_agent):
                status = log.reaped.status if log.reaped else None
                if pid in self._sample.zombies:
                    with suppress(OSError):
                        status = procfs.wait_status(pid)
                if not log.reaped or log.reaped.time >= self._started:
                    found.append((pid, log, status))
        notable = sorted(found, key=lambda entry: bool(entry[2]))[-_MOST_ENDED:]
        return tuple(records.ended_process(pid, log, status, self._started) for pid, log, status in notable)
