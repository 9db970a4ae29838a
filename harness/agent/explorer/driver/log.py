"""The record of one schedule. Every process of it appends as it goes, so a crash or a hang loses nothing."""

from __future__ import annotations

import os
import struct
from os import write as _write

from ... import wire
from ...frames import stacks
from ...wire.record import Record
from ..core.schedule import OPEN, Loops, Turn, process_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Mapping, Sequence, Tuple, TypeVar

    from ..core.operations import Touch

    T = TypeVar("T")
    # The verb, and then what a `Deed` has: the key, a stack, the objects and a static variable.
    Touched = Tuple[str, str, Tuple[stacks.Site, ...], Tuple[Touch, ...], Tuple[str, int]]

FILE, STATUS, REQUEST = "schedule", "status", "exploration"
LOOP, NATIVE_THREAD = "event loop", "native thread"  # their names in a story
KEEPS_A_FAILURE = "puts an exception into its future"  # the ending of a `Detail` that ends no turn
NUMBER = struct.Struct("q")  # the status file has two: the schedules so far, and the supervisor's limit on them


class Begun(Record):
    strategy: str = ""
    loops: Loops = Loops()
    outlasted: Mapping[str, int] = {}


class Switch(Record):
    actor: str  # whose turn ends, if one does
    steps: int
    ending: str
    following: str  # who runs next, if anybody can
    value: int = 0  # these three are as in a `Turn`; only a replay knows the last two
    place: str = ""
    visits: int = 0


class Verdict(Record):
    text: str


class Excused(Record):
    name: str  # of an exception that has not ended the schedule


class Unwinds(Record):
    """The first process is handling an exception while the others go on."""

    verdict: str  # that it would give


class ChildDied(Record):
    name: str  # of its exception, which is its parent's business


class ReadsFileTimes(Record):
    """Those are real, and the program may compare them with its virtual clock."""

    process: str


class Leftover(Record):
    path: str  # The schedule depends on it, and an earlier one has left it.


class Skipped(Record):
    seconds: float  # of virtual time, so far


class Access(Record):
    verb: str
    key: str
    file: str
    line: int


class Detail(Record):
    """What a replay notes of each turn, for the story."""

    turn: Turn
    name: str  # the program's own for the thread
    task: str  # that has failed, if it is not the thread
    pid: int
    child: str  # the actor of its latest fork
    stack: list[stacks.Site]
    next: Access
    touched: list[Touched]
    is_preempted: bool  # it could have gone on, and another thread runs
    sleeps: bool
    polls: bool  # it is an event loop that waits for its next turn


class Woken(Record):
    """What a replay notes when a thread's sleep ends, or its wait times out."""

    actor: str
    pid: int
    name: str
    stack: list[stacks.Site]
    has_timed_out: bool
    skipped: int  # microseconds of virtual time since the last of these
    is_early: bool  # that time passed although other threads could have run


class Note(Record):
    """What a replay notes of an event loop's work, for the story."""

    actor: str  # the loop's thread
    pid: int
    name: str  # of the task, or the loop
    action: str
    stack: list[stacks.Site]


class Delay(Record):
    """An event loop's departure from its plain timing, as a replay notes it."""

    actor: str
    pid: int
    departure: str
    microseconds: int
    steps: Sequence[
        tuple[str, list[stacks.Site], float]
    ]  # of the tasks that are ready: what, where, in how many seconds
    timers: Sequence[tuple[str, list[stacks.Site], float]]  # the next few


_descriptor = -1


def open_high(path: str, flags: int) -> int:
    return wire.out_of_the_way(os.open(path, flags | os.O_CREAT, 0o600))


def open_in(folder: str) -> None:
    global _descriptor
    _descriptor = open_high(os.path.join(folder, FILE), os.O_WRONLY | os.O_APPEND)


def clear() -> None:
    os.ftruncate(_descriptor, 0)


def write(record: Record) -> None:
    try:
        _write(_descriptor, wire.encode(record))
    except OSError:  # a daemon has closed every descriptor
        pass


def as_written(folder: str) -> bytes:
    with open(os.path.join(folder, FILE), "rb") as file:
        return file.read()


def read(folder: str) -> list[object]:
    return wire.decode(as_written(folder))[0]


def only(kind: type[T], records: list[object]) -> list[T]:
    return [record for record in records if isinstance(record, kind)]


def turns(records: list[object]) -> list[Turn]:
    found, running = [], {}
    for record in records:
        if isinstance(record, Turn):
            found.append(record)
        elif isinstance(record, Switch):
            if record.actor:
                found.append(Turn(record.actor, record.steps, record.ending, record.value, record.place, record.visits))
            running[process_of(record.actor or record.following)] = record.following
    return found + [Turn(actor, 0, OPEN) for actor in running.values() if actor]
