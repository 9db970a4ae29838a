"""Carry a schedule on in a Python program that one of its processes has started afresh."""

from __future__ import annotations

import atexit

from ...hooks import processes
from ...recording import journal
from ..core.rules import rules
from ..hooks import clocks
from ..points.scope import Scope
from . import log, main, modes, programs, serving
from .messages import HAS_PROCESSES, REPLAY
from .processes.invitations import Invitation
from .replaying import Replay
from .worker import Worker


def accept(invitation: Invitation) -> None:
    """The agent is still starting, so the program has not begun. It runs as usual once this returns."""
    if not invitation.name:
        journal.tell(HAS_PROCESSES)
        return
    try:
        _join(invitation)
    except Exception as error:
        modes.fault(error)


def _join(invitation: Invitation) -> None:
    log.open_in(journal.folder)
    request = serving.read_request()
    own_file, max_delay, orders = invitation.orders
    rules.use(request.format, max_delay)
    scope = Scope(request.only, request.skipped, own_file, insides=request.insides)
    clocks.carry_on(invitation.time)
    tracer = main.install_hooks(request, scope)
    mode: modes.Mode
    if request.job == REPLAY:
        mode = Replay(tracer, scope, request)
    else:
        mode = Worker(tracer, scope, programs.Program(), request)

    def at_the_exit() -> None:
        processes.record_fatal_exception()
        programs.flush_output()
        mode.leave()

    atexit.unregister(processes.record_fatal_exception)
    atexit.register(at_the_exit)
    mode.is_another_program = invitation.is_another_program or not processes.is_multiprocessing_child()
    mode.join(invitation, orders)
