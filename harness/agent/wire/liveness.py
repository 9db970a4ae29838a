"""The question that a proof beside running threads puts to a process, and its answer."""

from __future__ import annotations

from . import DETAIL
from .record import Record
from .records import Event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Sequence

# A handle is a descriptor, the address of shared memory, or one of these.
ANYTHING, ITS_END = -1, -2


class Sleep(Record):
    """What the kernel knows of one thread's wait."""

    tid: int
    handles: Sequence[int] | None  # those of this process that end it; None if it can end without them
    futex: int = 0
    parked_on: int = 0  # the word before the futex: since 3.13, the address of the lock
    mutex_owner: int = 0
    polled: dict[int, Sequence[int] | None] | None = None  # the same for each descriptor of its epoll


class Question(Record):
    pid: int
    is_target: bool
    until: float  # a handler that runs later than this has nothing to answer
    seconds: float  # for which the other threads may be held up
    threads: list[Sleep]
    ignored: Sequence[int]


class Liveness(Event, kw_only=True):
    gap = "which threads can still run", DETAIL
    until: float  # as in the question
    seconds: float = 0.0  # for which the other threads were held up
    doubt: bool = False  # no proof is to be had, and the other fields mean nothing
    needs_time: bool = False
    finishes: bool = False  # the process may end
    running: Sequence[int] = ()  # the threads that may run
    handles: Sequence[int] = ()  # those that they can get at
    kills: bool = False  # they may kill a child
    spared_tasks: bool = False  # an endless task was taken not to fail
