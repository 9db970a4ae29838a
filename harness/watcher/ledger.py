"""The journal of a pytest process: what pytest is doing, and which test started each thread and process."""

from __future__ import annotations

from ..inspection.journal import Journal, Record
from .messages import Phase


class Ledger(Journal):
    def __init__(self, folder: str, pid: int) -> None:
        super().__init__(folder)
        self.pid, self.phase = pid, Phase()
        self.session: Record = {}
        self.requests: list[Record] = []
        self.owners: dict[int, int] = {}  # by the id of a process, or of one of pytest's threads
        self.served: set[int] = set()  # made by a fork server, so they bear its mark and not their owner's
        self.fork_servers: set[int] = set()
        self.tests: dict[int, str] = {}  # by owner, for those that end with their test

    def take(self, record: Record) -> None:
        pid = record["pid"]
        match record["event"]:
            case "phase":
                self.phase = Phase(*record["phase"])
                if not self.phase.lasting:
                    self.tests[self.phase.owner] = self.phase.target
                return
            case "session":
                self.session = record
                return
            case "end_processes":
                self.requests.append(record)
                return
            case "thread" if pid == self.pid:
                self.owners[record["tid"]] = self.phase.owner
            case "spawn":
                self._born(record["child"], pid)
                if any(file.endswith("multiprocessing/forkserver.py") for file, _, _ in record["stack"][:2]):
                    self.fork_servers.add(record["child"])
            case "fork":
                self._born(pid, record["parent"])
            case "worker" if record["parent"] != self.of(pid).parent:
                self._born(pid, record["parent"])
                self.served.add(pid)
        super().take(record)

    def _born(self, child: int, parent: int) -> None:
        self.fork_servers.discard(child)
        self.owners[child] = self.phase.owner if parent == self.pid else self.owners.get(parent, 0)
        (self.served.add if parent in self.served else self.served.discard)(child)
