"""One launch of the explorer: what it is asked, how far it has come, and what it leaves behind."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto

from ..agent import wire
from ..agent.explorer.driver import log
from ..agent.explorer.driver.messages import (
    CHECK,
    CHECKED,
    EXPLORED,
    HAS_PROCESSES,
    IN_CONTROL,
    OVERDUE,
    SHRINK,
    SHRUNK,
    Answer,
    Request,
    Seen,
    Shrunk,
)
from ..agent.explorer.driver.twice.messages import Checked
from ..agent.wire.record import unpack
from ..inspection.journal import Journal
from ..inspection.linux import syscalls
from ..model.errors import BuildError
from ..model.results import Result
from . import wording


class OutOfTime(Exception):
    """The time budget has ended a job."""


class Overdue(Enum):
    """Whether a replay has reached its deadline in virtual time, and how."""

    NO = auto()
    DEADLOCKED = auto()  # Its children are, and it has done nothing about that.
    POLLING = auto()  # It may wait for something outside, which has had no real time to come.


@dataclass(eq=False)
class Job:
    request: Request
    limit: int = 0  # on its schedules; it may be lowered while it runs
    on_advance: Callable[[], None] = lambda: None
    abandoned: bool = False
    schedules: int = 0  # begun so far
    answer: Answer | None = None
    shrunk: Shrunk | None = None
    checked: Checked | None = None
    records: list[object] = field(default_factory=list)  # the log of its last schedule
    typical_seconds: float = 0.0  # of a schedule
    cutoff: float = math.inf  # when it is ended wherever it is; after its request's deadline it begins no schedule
    is_cut_off: bool = False
    has_processes: bool = False  # that have not taken turns, and could
    postponed: float = 0.0  # the seconds that it has waited for the server of its suite
    _advanced_at: float = 0.0
    _status: str = ""
    _began: float = 0.0

    @property
    def is_shrinking(self) -> bool:
        return self.request.job == SHRINK

    @property
    def limits_itself(self) -> bool:
        """It ends each schedule that takes too long, so it needs no watch."""
        return self.request.job == CHECK

    @property
    def verdict(self) -> str:
        return self.answer.verdict if self.answer else ""

    @property
    def seen(self) -> Seen:
        return self.answer.seen if self.answer else Seen()

    @property
    def leftovers(self) -> tuple[str, ...]:
        """The paths that one of its schedules has found as an earlier one had left them."""
        return tuple(sorted({*self.seen.leftovers, *(one.path for one in log.only(log.Leftover, self.records))}))

    @property
    def has_suspect(self) -> bool:
        """With no answer, the supervisor has ended the search: a schedule hung, or ran out of time."""
        return bool(self.verdict) if self.answer else not self.is_cut_off

    @property
    def finished(self) -> int:
        """How many of its schedules have come to their end."""
        return self.schedules if self.answer else max(self.schedules - 1, 0)

    @property
    def was_cut_off_overdue(self) -> bool:
        """Whether its last schedule had run far longer than the others by then."""
        return self.is_cut_off and not self.answer and self.cutoff - self._advanced_at > 1 + 5 * self.typical_seconds

    def begin(self, folder: str, timeout: float = math.inf) -> None:
        with open(os.path.join(folder, log.REQUEST), "wb") as file:
            file.write(wire.encode(self.request._replace(calls=syscalls.NAMES, timeout=timeout)))
        self._status, self._began = os.path.join(folder, log.STATUS), time.monotonic()
        with open(self._status, "wb") as file:
            file.write(log.NUMBER.pack(0) + log.NUMBER.pack(self.limit))

    def postpone(self, seconds: float) -> None:
        """The server starts for all the tests, so the one that happens to come first does not pay for it."""
        self.postponed, self.cutoff = seconds, self.cutoff + seconds
        self.request = self.request._replace(deadline=self.request.deadline + seconds)

    def advanced(self) -> bool:
        if self.abandoned:
            raise KeyboardInterrupt
        is_advancing = self._exchange_status()
        if time.monotonic() > self.cutoff:
            self.is_cut_off = True
            raise OutOfTime
        return is_advancing

    def _exchange_status(self) -> bool:
        if time.monotonic() > self.request.deadline:
            self.limit = min(self.limit, max(self.schedules, 1))
        with open(self._status, "r+b", buffering=0) as file:
            before, (self.schedules,) = self.schedules, log.NUMBER.unpack(file.read(8))
            file.write(log.NUMBER.pack(self.limit))
        if self.schedules > before:
            self._advanced_at = time.monotonic()
            self.typical_seconds = (self._advanced_at - self._began) / self.schedules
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

    @staticmethod
    def overdue(journal: Journal) -> Overdue:
        told = [one.facts["is_deadlocked"] for one in journal.messages if one.topic == OVERDUE]
        if not told:
            return Overdue.NO
        return Overdue.DEADLOCKED if any(told) else Overdue.POLLING

    def end(self, journal: Journal) -> None:
        self._exchange_status()
        for message in journal.messages:
            if message.topic == "explorer_fault":
                raise BuildError(f"The explorer failed; please report this.\n{message.facts['text']}")
            if message.topic == "explorer_lost_control":
                raise BuildError(wording.LOST_CONTROL[message.facts["reason"]])
            self.has_processes |= message.topic == HAS_PROCESSES
            if message.topic == EXPLORED:
                self.answer = unpack(message.facts["answer"])
            if message.topic == CHECKED:
                self.checked = unpack(message.facts["answer"])
            if message.topic == SHRUNK:
                self.shrunk = unpack(message.facts["answer"])
        if self.answer and self.answer.log:
            self.records = wire.decode(self.answer.log)[0]
        elif os.path.exists(os.path.join(journal.folder, log.FILE)):
            self.records = log.read(journal.folder)


Launch = Callable[[Job], Result]
