"""Let the sampled schedules of a script share a process, if a check shows that one leaves nothing for the next.

A fork costs a copy of each memory page that its schedule writes to, which is most of a short schedule's time. A
schedule that surveys, or on which a claim rests, still begins in a fresh process, and so do some of the samples.
"""

from __future__ import annotations

from ..strategies.mix import FOLLOW, Plan
from .fork_server import ForkServer

_FIRST_CHECK = 12  # schedules; most races are found before
_CHECKS_APART = 8  # times as many schedules as so far, in which the surveys may have added functions
_WORTH_A_CHECK = 3  # times as many schedules as so far must be left
_MOST_USES = 16


class Reuse:
    def __init__(self, server: ForkServer) -> None:
        self._server, self._next_check = server, _FIRST_CHECK

    def before(self, plan: Plan, number: int, left: int) -> None:
        server, needs_its_own = self._server, plan.is_systematic or plan.surveys
        may_begin = self._next_check == _FIRST_CHECK or server.reuses
        is_due = number >= self._next_check and left > _WORTH_A_CHECK * number
        if may_begin and is_due and not needs_its_own:
            self._next_check = number * _CHECKS_APART
            server.reuses = self._leaves_nothing(Plan(FOLLOW, 0, [], plan.loops._replace(stretch=1), profiled=True))
            server.retire()
        if needs_its_own or server.uses >= _MOST_USES:
            server.retire()

    def _leaves_nothing(self, plain: Plan) -> bool:
        """A second run must take just the steps of the first, and its threads must share nothing that was there."""
        server = self._server
        server.retire()
        server.reuses = True
        first = server.run(plain)
        if not first.alive:
            return False
        second = server.run(plain._replace(surveys=True))
        return second.alive and set(second.sample) == set(first.sample) and not second.shares_old_objects
