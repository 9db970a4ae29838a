"""Bring a program that is started afresh to the table, if it turns out to be a Python with the agent.

The parent leaves an invitation, starts the child, and waits until that has taken a seat or has shown that it will not.
"""

from __future__ import annotations

import os
from os import rename, unlink

from .... import wire
from ....originals import Real
from ....recording import journal
from ....wire.record import Record
from ...core.clock import real, real_sleep
from .. import outside

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

_DRAFT = "invitation-draft"
_TO_BEGIN, _TO_LOAD = 3.0, 30.0  # seconds in which a child that is at work may come to the invitation, and to its seat
_MOMENT = 0.0005


class Invitation(Record):
    parent: int
    name: str = ""  # of the child's first thread; without one, this search only wants to know that there is a child
    time: Any = None  # see `hooks/clocks.py`
    root: int = 0  # the pid of the schedule's first process
    outputs: tuple[str, ...] = ()  # that one's
    began: tuple[int, int] = (0, 0)  # the search and the schedule, by the clock of files
    ends_at: float = float("inf")  # on the monotonic clock
    is_another_program: bool = False  # than the target, whose parent decides what its exceptions mean
    orders: Any = None  # what the mode of the parent needs to carry on there


def _path(name: str = wire.INVITATION) -> str:
    return f"{journal.folder}/{name}"


def is_open() -> bool:
    return Real.access(_path(), os.F_OK)


def leave(invitation: Invitation) -> None:
    descriptor = Real.open(_path(_DRAFT), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    wire.send(descriptor, invitation)
    Real.close(descriptor)
    rename(_path(_DRAFT), _path())


def withdraw() -> bool:
    """Return whether nobody had taken it."""
    try:
        unlink(_path())
    except FileNotFoundError:
        return False
    return True


def take() -> Invitation | None:
    """In a new Python process."""
    try:
        descriptor = Real.open(_path(), os.O_RDONLY)
    except FileNotFoundError:
        return None
    invitation: Invitation = wire.receive(descriptor)
    Real.close(descriptor)
    if outside.is_resource_tracker(Real.getpid()) or invitation.parent not in outside.ancestors():
        return None
    return invitation if withdraw() else None


def await_an_answer(child: int, has_a_seat: Callable[[], bool]) -> None:
    began, quiet_looks = real(), 0
    while is_open() and quiet_looks < 2 and real() < began + _TO_BEGIN:
        real_sleep(_MOMENT)
        quiet_looks = 0 if outside.tree_is_at_work(child) else quiet_looks + 1
    if withdraw():
        return
    while not has_a_seat() and not outside.has_ended(child) and real() < began + _TO_LOAD:
        real_sleep(_MOMENT)
