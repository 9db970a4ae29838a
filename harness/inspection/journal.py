"""Read what the agents of a tree have written."""

from __future__ import annotations

import ctypes
import math
import os
import sys
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field

from ..agent import wire
from ..agent.wire import records
from ..agent.wire.liveness import Liveness
from ..agent.wire.snapshot import Snapshot

_MOST_NAMES, _MOST_FAILURES, _MOST_PROCESSES = 20_000, 20, 20_000
_CHUNK_BYTES = 1 << 20
_MOST_KEPT_BYTES, _PUNCH_HOLE = 1 << 20, 3  # what has been read is given back to the disk, so a long run cannot fill it


@dataclass
class ProcessLog:
    parent: int = 0
    has_agent: bool = False
    worker: bool = False  # forked or started by multiprocessing, so part of its parent's program
    origin: records.Forked | records.Spawned | None = None
    fork: records.Forked | None = None
    order: records.Ordered | None = None
    signals: dict[int, records.Signalled] = field(default_factory=dict)  # the last of each number that the tree sent it
    threads: dict[int, tuple[int, str]] = field(default_factory=dict)  # by tid: ident and name
    name: str = ""  # as multiprocessing calls it
    alarm_until: float = 0.0
    loops: set[int] = field(default_factory=set)  # the threads that have run an event loop
    has_wakeup_descriptor: bool = False
    taken_signals: frozenset[int] = frozenset()  # the agent's, for which the program has set handlers of its own
    liveness: Liveness | None = None
    is_in_the_handler: bool = False  # it has begun to answer the harness, and has not finished
    last_exception: records.Raised | None = None
    reaped: records.Reaped | None = None
    snapshot: Snapshot | None = None
    snapshot_failure: str = ""
    answering: int = 0  # the last step of its answer to a request

    def take(self, record: records.Event) -> None:
        """Note what the process says of itself."""
        match record:
            case records.Started():
                self.parent, self.has_agent, self.worker, self.fork = record.parent, True, record.worker, None
                self.threads = {record.pid: (record.ident, "MainThread")}
            case records.WorkerBegan():
                if record.parent != self.parent:  # a fork server made it, on behalf of that process
                    self.parent, self.origin = record.parent, None
                self.name = record.name
            case records.ThreadStarted():
                self._name_thread(record)
            case records.LoopStarted():
                self.loops = {record.tid, *self.loops.intersection(self.threads)}
            case records.WakeupSet():
                self.has_wakeup_descriptor = record.is_set
            case records.HandlerSet(is_ours=True):
                self.taken_signals -= {record.number}
            case records.HandlerSet():
                self.taken_signals |= {record.number}
            case Liveness():
                self.liveness, self.is_in_the_handler = record, False
            case records.AlarmSet():
                self.alarm_until = _last_ring(record)
            case records.Answering():
                self.is_in_the_handler = record.step == records.BEGUN
                self.answering, self.snapshot_failure = record.step, record.failure or self.snapshot_failure
                if isinstance(record, Snapshot):
                    self.snapshot = record

    def _name_thread(self, record: records.ThreadStarted) -> None:
        self.threads[record.tid] = (record.ident, record.name)
        if len(self.threads) > _MOST_NAMES:
            del self.threads[next(tid for tid in self.threads if tid != record.pid)]


class Journal:
    def __init__(self, folder: str = "") -> None:
        """Without a folder it stays empty, for a tree that the harness did not start."""
        self.folder = folder
        self.processes: dict[int, ProcessLog] = {}
        self.messages: deque[records.Message] = deque(maxlen=1000)
        self.held: dict[tuple[int, int], records.Held] = {}  # by process and key
        self.test_records: dict[str, records.TestState] = {}  # of a pytest that is the target: the worst news of each
        # By program and by what they mean for the run, so that no flood of one kind can push out another.
        self._exceptions: dict[int, dict[tuple[str, bool], list[records.Raised]]] = {}
        self._position = self._freed = 0
        self._unread = b""
        if folder:
            os.close(wire.reserve_gaps(folder))

    @property
    def exceptions(self) -> list[records.Raised]:
        found = [record for kinds in self._exceptions.values() for records in kinds.values() for record in records]
        return sorted(found, key=lambda record: record.time)

    def forget_the_last_job(self) -> None:
        """Of an explorer that stays for another."""
        self.catch_up()
        for news in (self.messages, self.held, self.test_records, self._exceptions):
            news.clear()

    def gap(self, kind: int) -> str:
        """The last thing of this kind that an agent could not record, and why."""
        if not self.folder:
            return ""
        with open(os.path.join(self.folder, wire.GAPS_FILE), "rb") as file:
            file.seek(kind * wire.GAP_SIZE)
            return file.read(wire.GAP_SIZE).partition(b"\0")[0].decode("utf-8", "replace")

    def of(self, pid: int) -> ProcessLog:
        if pid not in self.processes:
            if len(self.processes) > _MOST_PROCESSES:
                self.processes = {pid: log for pid, log in self.processes.items() if not log.reaped}
            self.processes[pid] = ProcessLog()
        return self.processes[pid]

    def catch_up(self) -> None:
        path = os.path.join(self.folder, wire.JOURNAL)
        if not self.folder or not os.path.exists(path) or os.path.getsize(path) == self._position:
            return
        with open(path, "r+b") as file:
            file.seek(self._position)
            while data := file.read(_CHUNK_BYTES):
                self._position += len(data)
                messages, self._unread = wire.decode(self._unread + data)
                for message in messages:
                    if isinstance(message, records.Event):  # anything may find its way into the file
                        self.take(message)
            if self._position - self._freed > _MOST_KEPT_BYTES and sys.platform == "linux":
                self._freed = self._position
                ctypes.CDLL(None).fallocate(file.fileno(), _PUNCH_HOLE, ctypes.c_long(0), ctypes.c_long(self._freed))

    def _lineage(self, pid: int) -> list[int]:
        """This process, the one that it is a worker of, and so on up to the first of its program."""
        found = [pid]
        while self.of(found[-1]).worker and found.count(found[-1]) == 1:
            found.append(self.of(found[-1]).parent)
        return found

    def is_same_program(self, pid: int, root: int) -> bool:
        return root in self._lineage(pid)

    def take(self, record: records.Event) -> None:
        log = self.of(record.pid)
        match record:
            case records.Forked():
                self._take_fork(record, log)
            case records.Ordered() | records.Signalled() | records.Spawned() | records.Reaped():
                self._take_news_of_another_process(record)
            case records.Held():
                self.held[record.pid, record.key] = record
            case records.Withdrawn():
                self.held.pop((record.pid, record.key), None)
            case records.WorkerRaised():
                log.last_exception = record
            case records.Raised():
                self._take_exception(record, log)
            case records.TestState():
                if record.name not in self.test_records or self.test_records[record.name].state != "failed":
                    self.test_records[record.name] = record
            case records.Message():
                self.messages.append(record)
            case _:
                log.take(record)

    def _take_fork(self, record: records.Forked, old: ProcessLog) -> None:
        threads = {record.pid: (record.ident, record.thread)}
        fresh = self.processes[record.pid] = ProcessLog(record.parent, True, True, record, record, threads=threads)
        parent = self.processes.get(record.parent, old)
        fresh.has_wakeup_descriptor, fresh.taken_signals = parent.has_wakeup_descriptor, parent.taken_signals
        if not (old.has_agent or old.reaped):  # its parent was quicker to write
            fresh.order, fresh.signals = old.order, old.signals

    def _take_news_of_another_process(self, record: records.Event) -> None:
        match record:
            case records.Ordered():
                child = self.of(record.child)
                child.worker, child.order = True, record
            case records.Signalled():
                target = self.of(record.target)
                target.signals[record.number] = record
                if not target.parent and _is_by_multiprocessing(record):
                    # It was stopped so soon after the fork that it wrote nothing.
                    target.parent, target.worker = record.pid, True
            case records.Spawned():
                child = self.of(record.child)
                child.parent, child.origin, child.fork, child.reaped = record.pid, record, None, None
                child.worker = _is_by_multiprocessing(record)
            case records.Reaped():
                self.of(record.child).reaped = record
                self._exceptions.pop(record.child, None)  # another program's are its parent's business
                with suppress(OSError):
                    os.remove(os.path.join(self.folder, wire.FAULTS.format(pid=record.child)))

    def _take_exception(self, record: records.Raised, log: ProcessLog) -> None:
        if record.main:
            log.last_exception = record
        kinds = self._exceptions.setdefault(self._lineage(record.pid)[-1], {})
        kept = kinds.setdefault((record.outcome, record.main and not log.worker), [])
        if len(kept) < _MOST_FAILURES:
            kept.append(record)


def _is_by_multiprocessing(record: records.Signalled | records.Spawned) -> bool:
    return any("multiprocessing" in file for file, _, _ in record.stack[:1])


def _last_ring(alarm: records.AlarmSet) -> float:
    if not alarm.remaining:
        return 0.0
    return math.inf if alarm.repeats else alarm.time + alarm.remaining
