"""The journal of a pytest process: what pytest is doing, and which test started each thread and process."""

from __future__ import annotations

from ..agent.wire import records
from ..inspection.journal import Journal
from .messages import STEPS, EndProcesses, Phase, Session, Settings, Subject
from .shared_page import DEADLINE, LIMIT, OWNER, POSITION, STEP_BITS, SharedPage


class PytestJournal(Journal):
    def __init__(self, folder: str, pid: int) -> None:
        super().__init__(folder)
        self.pid, self.phase, self.page = pid, Phase(), SharedPage(folder)
        self._subject = Subject()
        self.session: Session | None = None
        self.settings = Settings()
        self.requests: list[EndProcesses] = []
        self.owners: dict[int, int] = {}  # by the id of a process, or of one of pytest's threads
        self.served: set[int] = set()  # made by a fork server, so they bear its tag and not their owner's
        self.fork_servers: set[int] = set()
        self.tests: dict[int, str] = {}  # by owner, for those that end with their test

    def catch_up(self) -> None:
        numbers, times = self.page.numbers, self.page.times
        position = numbers[POSITION]
        super().catch_up()
        rest = numbers[OWNER], times[DEADLINE], times[LIMIT]
        serial, step = divmod(position, 1 << STEP_BITS)
        # If pytest has moved on meanwhile, the subject may be the next test's.
        self.phase = Phase(self._subject, serial, STEPS[step], *rest) if numbers[POSITION] == position else Phase()

    def take(self, record: records.Event) -> None:
        pid = record.pid
        match record:
            case records.Message(topic="Subject"):
                self._subject = Subject(*record.facts["fields"])
                self.tests.update(dict.fromkeys(self._subject.test_owners, self._subject.target))
                return
            case records.Message(topic="Session"):
                self.session = Session(*record.facts["fields"])
                return
            case records.Message(topic="Settings"):
                self.settings = Settings(*record.facts["fields"])
                return
            case records.Message(topic="EndProcesses"):
                self.requests.append(EndProcesses(*record.facts["fields"]))
                return
            case records.ThreadStarted() if pid == self.pid:
                self.owners[record.tid] = self._subject.owner
            case records.Spawned():
                self._born(record.child, pid)
                if any(file.endswith("multiprocessing/forkserver.py") for file, _, _ in record.stack[:2]):
                    self.fork_servers.add(record.child)
            case records.Forked():
                self._born(pid, record.parent)
            case records.WorkerBegan() if record.parent != self.of(pid).parent:
                self._born(pid, record.parent)
                self.served.add(pid)
        super().take(record)

    def _born(self, child: int, parent: int) -> None:
        self.fork_servers.discard(child)
        self.owners[child] = self._subject.owner if parent == self.pid else self.owners.get(parent, 0)
        (self.served.add if parent in self.served else self.served.discard)(child)
