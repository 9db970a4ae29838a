"""One launch of the explorer: what it is asked, how far it has come, and what it leaves behind."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from ..agent import wire
from ..agent.explorer.driver import log
from ..agent.explorer.driver.messages import EXPLORED, IN_CONTROL, SHRINK, SHRUNK, Answer, Request, Seen, Shrunk
from ..agent.wire.record import unpack
from ..inspection.journal import Journal
from ..inspection.linux import syscalls
from ..model.errors import BuildError
from ..model.results import Result
from . import wording


@dataclass(eq=False)
class Job:
    request: Request
    limit: int = 0  # on its schedules; it may be lowered while it runs
    on_advance: Callable[[], None] = lambda: None
    abandoned: bool = False
    schedules: int = 0  # begun so far
    answer: Answer | None = None
    shrunk: Shrunk | None = None
    records: list[object] = field(default_factory=list)  # the log of its last schedule
    typical_seconds: float = 0.0  # of a schedule
    _status: str = ""
    _began: float = 0.0

    @property
    def is_shrinking(self) -> bool:
        return self.request.job == SHRINK

    @property
    def verdict(self) -> str:
        return self.answer.verdict if self.answer else ""

    @property
    def seen(self) -> Seen:
        return self.answer.seen if self.answer else Seen()

    @property
    def has_suspect(self) -> bool:
        """With no answer, the supervisor has ended the search: a schedule hung, or ran out of time."""
        return self.answer is None or bool(self.verdict)

    def begin(self, folder: str) -> None:
        with open(os.path.join(folder, log.REQUEST), "wb") as file:
            file.write(wire.encode(self.request._replace(calls=syscalls.NAMES)))
        self._status, self._began = os.path.join(folder, log.STATUS), time.monotonic()
        with open(self._status, "wb") as file:
            file.write(log.NUMBER.pack(0) + log.NUMBER.pack(self.limit))

    def advanced(self) -> bool:
        if self.abandoned:
            raise KeyboardInterrupt
        with open(self._status, "r+b", buffering=0) as file:
            before, (self.schedules,) = self.schedules, log.NUMBER.unpack(file.read(8))
            file.write(log.NUMBER.pack(self.limit))
        if self.schedules > before:
            self.typical_seconds = (time.monotonic() - self._began) / self.schedules
            self.on_advance()
        return bool(self.schedules > before)

    @staticmethod
    def has_let_go(journal: Journal) -> bool:
        """Until then, a thread that waits for its turn would look stuck."""
        holds = {one.pid: one.facts["holds"] for one in journal.messages if one.topic == IN_CONTROL}
        is_whole = len(journal.messages) != journal.messages.maxlen
        return (
            bool(holds) and is_whole and not any(held and os.path.exists(f"/proc/{pid}") for pid, held in holds.items())
        )

    def end(self, journal: Journal) -> None:
        self.advanced()
        for message in journal.messages:
            if message.topic == "explorer_fault":
                raise BuildError(f"The explorer failed; please report this.\n{message.facts['text']}")
            if message.topic == "explorer_lost_control":
                raise BuildError(wording.LOST_CONTROL[message.facts["reason"]])
            if message.topic == EXPLORED:
                self.answer = unpack(message.facts["answer"])
            if message.topic == SHRUNK:
                self.shrunk = unpack(message.facts["answer"])
        if self.answer and self.answer.log:
            self.records = wire.decode(self.answer.log)[0]
        elif os.path.exists(os.path.join(journal.folder, log.FILE)):
            self.records = log.read(journal.folder)


Launch = Callable[[Job], Result]
