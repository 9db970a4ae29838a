"""The record of one schedule. Every process of it appends as it goes, so a crash or a hang loses nothing."""

from __future__ import annotations

import fcntl
import io
import marshal
import os
from os import write as _write

from ... import wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, List, Tuple

    Turn = Tuple[str, int, str]  # the thread, its count of steps when its turn ended, and how it ended
    Turns = List[Turn]
    Loops = Tuple[int, bool]  # how much longer than usual one may run before others go first, and whether to skim

FILE, STATUS, REQUEST = "schedule", "status", "exploration"
PAUSED, WAITS, AWAY, LOOPED, ENDED, OPEN = "paused", "waits", "away", "looped", "ended", "runs on"
STUCK, POLLING, SPINNING = "stuck", "polling", "spinning"  # verdicts on a schedule that does not end
DISPLACED, NO_TOOL_ID, GREEN = "displaced", "no tool id", "green"  # why a program cannot be explored
SWITCH, RULES, VERDICT, REPORT, DETAIL, SKIPPED = range(6)

_descriptor = -1


def open_high(path: str, flags: int) -> int:
    return out_of_the_way(os.open(path, flags | os.O_CREAT, 0o600))


def out_of_the_way(descriptor: int) -> int:
    try:
        return fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, wire.high_descriptor())
    finally:
        os.close(descriptor)


def open_in(folder: str) -> None:
    global _descriptor
    _descriptor = open_high(os.path.join(folder, FILE), os.O_WRONLY | os.O_APPEND)


def clear() -> None:
    os.ftruncate(_descriptor, 0)


def write(*record: Any) -> None:
    try:
        _write(_descriptor, marshal.dumps(record, 2))
    except OSError:  # a daemon has closed every descriptor
        pass


def read(folder: str) -> list[Any]:
    with open(os.path.join(folder, FILE), "rb") as file:
        stream = io.BytesIO(file.read())
    records = []
    try:
        while True:
            records.append(marshal.load(stream))
    except EOFError:
        return records


def process_of(thread: str) -> str:
    """The name of the first thread of the fork that this one is in; nothing for the target's own threads."""
    head, fork, rest = thread.rpartition("f")
    return fork and head + fork + rest.partition(".")[0]


def turns(records: list[Any]) -> Turns:
    """A switch names the turn that ends, if one does, and the thread that runs next, if one can."""
    found, running = [], {}
    for _, thread, steps, ending, following in (record for record in records if record[0] == SWITCH):
        if thread:
            found.append((thread, steps, ending))
        running[process_of(thread or following)] = following
    return found + [(thread, 0, OPEN) for thread in running.values() if thread]
