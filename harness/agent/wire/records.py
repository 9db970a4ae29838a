"""The journal's records. mypy takes them for frozen dataclasses, which would be slow to import."""

from __future__ import annotations

from . import ALARM, DETAIL, OUTCOME

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Sequence, dataclass_transform

    from ..frames.stacks import Site
else:

    def dataclass_transform(**_):
        return lambda kind: kind


_kinds: dict[str, tuple[type[Record], set[str]]] = {}  # by name, with the fields that have no default


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Record:
    """A field holds plain data, a record, or a list of records."""

    def __init_subclass__(cls) -> None:
        fields = [name for kind in cls.__mro__ for name in getattr(kind, "__annotations__", ())]
        _kinds[cls.__name__] = cls, {name for name in fields if not hasattr(cls, name)}

    def __init__(self, **fields: Any) -> None:
        vars(self).update(fields)


def to_plain(value: Any) -> Any:
    """A record becomes a dictionary that has its kind under the empty name."""
    if isinstance(value, Record):
        return {"": type(value).__name__, **{name: to_plain(field) for name, field in vars(value).items()}}
    return list(map(to_plain, value)) if type(value) is list and value and isinstance(value[0], Record) else value


def from_plain(value: Any) -> Any:
    """Raises KeyError or TypeError for a record of an unknown kind, or one that lacks a field."""
    if type(value) is dict and "" in value:
        kind, required = _kinds[value[""]]
        if not required.issubset(value):
            raise KeyError(required.difference(value))
        return kind(**{name: from_plain(field) for name, field in value.items() if name})
    return list(map(from_plain, value)) if type(value) is list and value and type(value[0]) is dict else value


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


class Event(Record):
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


class Reaped(ProcessEvent):
    child: int
    status: int


class ThreadStarted(Event):
    gap = "the start of a thread", DETAIL
    tid: int
    ident: int
    name: str


class AlarmSet(Event):
    gap = "an alarm", ALARM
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


class Answering(Event):
    """A step of the answer to a request for a snapshot."""

    gap = "the threads' waits", DETAIL
    step: int
    failure: str = ""


BEGUN, DESCRIBED, FLUSHED = 1, 2, 3
