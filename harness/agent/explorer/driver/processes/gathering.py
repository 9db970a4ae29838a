"""Set up one process's part in a schedule whose processes take turns."""

from __future__ import annotations

from ....originals import Real
from ...core.interfaces import Strategy
from ...hooks.meetings import things
from ..messages import Request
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


def begin(request: Request) -> Invitation:
    """In the first process. Return what holds for all the others."""
    board.clear()
    outputs, pid = (things.link_of(1), things.link_of(2)), Real.getpid()
    return Invitation(pid, root=pid, outputs=outputs, began=(request.began, leftovers.file_time()))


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
    seat = Seat(table, on_change, sits_out_skips=request.real_time or request.real_clock)
    return Member(process, seat, invite, Leftovers(*terms.began))
