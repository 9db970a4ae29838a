"""The journal's records."""

from __future__ import annotations

from . import DETAIL, OUTCOME
from .record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Sequence, Tuple

    Site = Tuple[str, int, str]  # a file, a line and a function


class ThreadFacts(Record):
    pid: int
    tid: int
    name: str
    fate: str = "alive"
    starter: str = ""
    started_at: Sequence[Site] = ()
    ended_at: float = 0.0
    error: str = ""
    last_stack: Sequence[Site] = ()
    lost_in: int = 0
    left_work: bool = False
    job: bool = False


class Event(Record, kw_only=True):
    """The journal's writer fills in `pid` and `time`. `gap` is what to note if that fails."""

    gap = "the result of the run", OUTCOME
    pid: int = 0
    time: float = 0.0


class ProcessEvent(Event):
    gap = "the start or end of a process", DETAIL


class Started(ProcessEvent):
    parent: int
    ident: int
    worker: bool


class Forked(ProcessEvent):
    parent: int
    parent_tid: int
    thread: str
    ident: int
    stack: Sequence[Site]
    lost: Sequence[ThreadFacts]
    lost_native: Sequence[int]


class Spawned(ProcessEvent):
    child: int
    thread: str
    stack: Sequence[Site]


class WorkerBegan(ProcessEvent):
    name: str
    parent: int


class Ordered(ProcessEvent):
    """From a fork server, which is the child's real parent."""

    child: int
    thread: str
    stack: Sequence[Site]


class Signalled(ProcessEvent):
    target: int
    number: int
    thread: str
    stack: Sequence[Site]


class Reaped(ProcessEvent):
    child: int
    status: int


class ThreadStarted(Event):
    gap = "the start of a thread", DETAIL
    tid: int
    ident: int
    name: str


class LoopStarted(Event):
    """Only a thread's first."""

    gap = "the start of an event loop", DETAIL
    tid: int


class HandlerSet(Event, kw_only=True):
    """For one of the signals by which the harness asks the agent."""

    gap = "who handles the agent's signals", DETAIL
    number: int
    is_ours: bool


class WakeupSet(Event):
    gap = "where signals are written to", DETAIL
    is_set: bool


class AlarmSet(Event):
    gap = "an alarm", DETAIL
    remaining: float
    repeats: bool


class Raised(Event):
    gap = "an uncaught exception", OUTCOME
    thread: str
    summary: str
    stack: Sequence[Site]
    outcome: str
    kind: str
    main: bool = False
    key: int = 0  # of one that is held


class WorkerRaised(Raised):
    gap = "a worker's exception", DETAIL


class Held(WorkerRaised):
    """The kit will raise it later."""


class Withdrawn(Event):
    gap = Held.gap
    key: int


class TestState(Event):
    name: str
    state: str
    obstacle: str = ""


class Message(Event):
    """For the journal's owner, such as a search or pytest's watcher."""

    topic: str
    facts: dict[str, Any]


class Answering(Event, kw_only=True):
    """A step of the answer to a request for a snapshot."""

    gap = "the threads' waits", DETAIL
    step: int
    failure: str = ""


BEGUN, DESCRIBED, FLUSHED = 1, 2, 3
