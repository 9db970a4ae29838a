"""Read what the agents of a tree have written."""

from __future__ import annotations

import marshal
import math
import os
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from ..agent import protocol

Record = dict[str, Any]
_MOST_NAMES, _MOST_FAILURES, _MOST_PROCESSES = 20_000, 20, 20_000


@dataclass
class ProcessLog:
    parent: int = 0
    has_agent: bool = False
    worker: bool = False  # forked or started by multiprocessing, so part of its parent's program
    origin: Record | None = None  # its fork or spawn record
    fork: Record | None = None
    threads: dict[int, tuple[int, str]] = field(default_factory=dict)  # by tid: ident and name
    name: str = ""  # as multiprocessing calls it
    alarm_until: float = 0.0
    last_exception: Record | None = None
    reaped: Record | None = None
    snapshot: Record | None = None
    answering: str = ""  # the last step of its answer to a request


class Journal:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.processes: dict[int, ProcessLog] = {}
        self.exceptions: list[Record] = []
        self.messages: deque[Record] = deque(maxlen=1000)  # events for the reader's owner
        self.test_records: dict[str, Record] = {}  # of a pytest that is the target: the worst news of each
        self._position = 0

    def of(self, pid: int) -> ProcessLog:
        if pid not in self.processes:
            if len(self.processes) > _MOST_PROCESSES:
                self.processes = {pid: log for pid, log in self.processes.items() if not log.reaped}
            self.processes[pid] = ProcessLog()
        return self.processes[pid]

    def catch_up(self) -> None:
        path = os.path.join(self.folder, protocol.JOURNAL)
        if not os.path.exists(path):
            return
        with open(path, "rb") as file:
            file.seek(self._position)
            while len(header := file.read(4)) == 4:
                data = file.read(size := int.from_bytes(header, "little"))
                if len(data) < size:  # still being written
                    return
                self._position += 4 + size
                self.take(marshal.loads(data))

    def is_same_program(self, pid: int, root: int) -> bool:
        seen = set()
        while pid != root and pid not in seen and self.of(pid).worker:
            seen.add(pid)
            pid = self.of(pid).parent
        return pid == root

    def take(self, record: Record) -> None:
        pid = record["pid"]
        log = self.of(pid)
        match record["event"]:
            case "start":
                log.parent, log.has_agent, log.worker, log.fork = record["parent"], True, record["worker"], None
                log.threads = {pid: (record["ident"], "MainThread")}
            case "fork":
                threads = {pid: (record["ident"], record["thread"])}
                self.processes[pid] = ProcessLog(record["parent"], True, True, record, record, threads)
            case "spawn":
                child = self.of(record["child"])
                child.parent, child.origin, child.fork, child.reaped = pid, record, None, None
                child.worker = any("multiprocessing" in file for file, _, _ in record["stack"][:1])
            case "worker":
                if record["parent"] != log.parent:  # a fork server made it, on behalf of that process
                    log.parent, log.origin = record["parent"], None
                log.name = record["name"]
            case "thread":
                log.threads[record["tid"]] = (record["ident"], record["name"])
                if len(log.threads) > _MOST_NAMES:
                    del log.threads[next(tid for tid in log.threads if tid != pid)]
            case "alarm":
                until = record["time"] + record["remaining"] if record["remaining"] else 0.0
                log.alarm_until = math.inf if record["repeats"] and until else until
            case "reaped":
                self.of(record["child"]).reaped = record
            case "worker_exception":
                log.last_exception = record
            case "exception":
                log.last_exception = record if record["main"] else log.last_exception
                if len(self.exceptions) < _MOST_FAILURES or record["main"]:
                    self.exceptions = [*self.exceptions[: 5 * _MOST_FAILURES], record]
            case "test":
                if self.test_records.get(record["name"], {}).get("state") != "failed":
                    self.test_records[record["name"]] = record
            case "snapshot_begun" | "snapshot" | "flushed" as step:
                log.answering = step
                log.snapshot = record if step == "snapshot" else log.snapshot
            case _:
                self.messages.append(record)
