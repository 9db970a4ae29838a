"""Set up one process's part in a schedule whose processes take turns."""

from __future__ import annotations

from ....originals import Real
from ...core.clock import real
from ...core.interfaces import Strategy
from ...hooks.meetings import things
from ..messages import REPLAY, Request
from ..outside import Process
from . import board, leftovers
from .invitations import Invitation
from .leftovers import Leftovers
from .member import Member
from .seat import Seat
from .table import Change, Table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable

_PART_UNDER_CONTROL = 0.75


def begin(request: Request) -> Invitation:
    """In the first process. Return what holds for all the others.

    A replay lets go before its deadline, so that the evidence shows each process in its own wait.
    """
    board.clear()
    outputs, pid = (things.link_of(1), things.link_of(2)), Real.getpid()
    began = request.began, leftovers.file_time()
    seconds = request.timeout * _PART_UNDER_CONTROL if request.job == REPLAY else float("inf")
    return Invitation(pid, root=pid, outputs=outputs, began=began, ends_at=real() + seconds)


def member(
    process: Process,
    request: Request,
    strategy: Strategy,
    terms: Invitation,
    invite: Callable[[], Invitation],
    on_change: Callable[[Change], None],
) -> Member:
    things.outputs = set(terms.outputs)
    table = Table(strategy, process.scheduler.loops.stretch, terms.root, process)
    seat = Seat(table, on_change, sits_out_skips=request.real_time or request.real_clock, ends_at=terms.ends_at)
    return Member(process, seat, invite, Leftovers(*terms.began))
