"""The question that a proof beside running threads puts to a process, and its answer."""

from __future__ import annotations

from . import DETAIL
from .record import Record
from .records import Event


class NotUnderstood(Exception):
    """Code that runs on might do more than a heartbeat does. The text says why, for whoever debugs the proof."""


class Question(Record):
    pid: int
    until: float  # a handler that runs later than this has nothing to answer
    running: dict[int, int]  # the threads in timed waits, with the nanoseconds of processor time that each has used


class Liveness(Event, kw_only=True):
    gap = "which threads can still run", DETAIL
    until: float  # as in the question
    doubt: str = ""  # empty if they are all heartbeats, and no alarm is pending
    is_passing: bool = False  # the doubt is only about this moment
