"""The host of a schedule: what a search and a replay both do when the scheduler reports."""

from __future__ import annotations

import gc
import os
import sys
import threading
from _thread import get_ident

from ...cpython import native, preloaded
from ...hooks import threads
from ...recording import journal
from ..core.actors import RUNNING, ThreadActor
from ..core.interfaces import Host, Strategy
from ..core.rules import rules
from ..core.schedule import AWAY, COMPUTING, Loops, Turn
from ..core.scheduler import Scheduler, controlled
from ..hooks import event_loops, joins, set_order
from ..hooks.native_calls import NativeCalls
from ..points.polling import Polling
from ..points.scope import Scope
from ..points.tracer import GREEN, Tracer
from . import log
from .log import Switch
from .messages import Request
from .nudging import Nudger
from .outside import Process

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

    from .processes.invitations import Invitation
    from .processes.member import Member
    from .processes.table import Change, ProcessActor


_RARE_COLLECTIONS = 200_000  # finalizers must not run at moments that a replay cannot repeat


def fault(error: BaseException) -> NoReturn:
    """A mistake of the explorer's own must never reach the program, where it would pass for a finding."""
    controlled.clear()
    import traceback

    journal.tell("explorer_fault", text="".join(traceback.format_exception(type(error), error, error.__traceback__)))
    os._exit(70)


def schedules_native_code() -> bool:
    """Behind a sanitizer's runtime, the preloaded library cannot tell an extension's calls from the interpreter's."""
    return preloaded.is_there() and not native.sanitizer_variable()


def _threads_are_green() -> bool:
    """gevent and eventlet make each new thread a coroutine, with an ident of its own."""
    return threading.get_ident is not get_ident and threading.get_ident() != get_ident()


class Mode(Host):
    """By default a schedule is never cut short: where control ends, the program goes on by itself."""

    tells_a_story = False

    def __init__(self, tracer: Tracer, scope: Scope, process: Process, request: Request) -> None:
        self.tracer, self._scope, self._process, self._request = tracer, scope, process, request
        self.is_another_program = False  # than the target, or a worker of one
        self._member: Member | None = None
        self._thresholds = gc.get_threshold()
        self.native = NativeCalls(tracer, fault) if schedules_native_code() else None
        if self.native is not None:
            process.nudger = Nudger(self.native.library)

    def take_control(self, strategy: Strategy, loops: Loops, outlasted: dict[str, int], survey_steps: int = 0) -> None:
        gc.set_threshold(_RARE_COLLECTIONS)
        joins.ends.clear()
        set_order.begin_schedule()
        event_loops.begin_schedule()
        self._scope.functions = frozenset(loops.functions)
        self._polling = Polling(self._scope)
        self.scheduler = Scheduler(self, self._process, strategy, loops, outlasted)
        self.scheduler.main.tid = threads.native_id()
        self._process.begin_schedule(self.scheduler)
        if self.native is not None:
            self.native.take_control(self.scheduler, survey_steps=survey_steps, with_stacks=self.tells_a_story)

    def meet_processes(self, strategy: Strategy, invitation: Invitation | None = None) -> None:
        """After `take_control`. A program that was started afresh has an `invitation`, and waits here for its turn."""
        from .processes import gathering

        terms = invitation or gathering.begin(self._request)

        def invite() -> Invitation:
            orders = self._scope.own_file, rules.max_delay, self._orders()
            return terms._replace(is_another_program=self.is_another_program, orders=orders)

        member = gathering.member(self._process, self._request, strategy, terms, invite, self._on_change)
        self._process.company = self._member = member
        if invitation is not None:
            self.scheduler.restart_as(invitation.name)
            self.scheduler.main.tid = threads.native_id()
        self._listen(member)
        if invitation is not None:
            member.take_a_seat()

    def join(self, invitation: Invitation, orders: Any) -> None:
        """Take control of a program that was started afresh."""
        raise NotImplementedError

    def _orders(self) -> object:
        """What `join` needs there."""

    def _listen(self, member: Member) -> None:
        """Before its first step."""

    def _on_change(self, change: Change) -> None:
        before, following = change.before, change.after.name if change.after else ""
        if before is None:
            log.write(Switch("", 0, "", following))
        else:
            log.write(Switch(before.name, before.steps, change.ending, following, 0, *self._anchor_of(before)))

    def _anchor_of(self, process: ProcessActor) -> tuple[str, int]:
        return "", 0

    def leave(self) -> None:
        """At the end of this process."""
        if self._member is not None:
            from ..hooks.meetings import children

            children.end()
        self.tracer.suspend()
        controlled.clear()

    def has_kept_control(self) -> bool:
        """Threads that ran without their switch points make an `error` of the whole search or replay."""
        self.tracer.check()
        reason = GREEN if _threads_are_green() else self.tracer.lost
        if reason:
            journal.tell("explorer_lost_control", reason=reason)
        return not reason

    def may_poll(self, me: ThreadActor, *, trusts_counters: bool) -> bool:
        return self._polling.is_possible(me, sys._getframe(), trusts_counters=trusts_counters)

    def on_switch(self, me: ThreadActor | None, ending: str, chosen: ThreadActor | None) -> None:
        if chosen is not None and not chosen.coasts:
            self.tracer.end_coasting()
        if chosen is not me:
            self.inspector.on_switch()
        if self.native is not None:
            self.native.on_switch(chosen)
        if me is not None and me.ident == get_ident() and not me.quiet:
            self.tracer.check()
        following = chosen.name if chosen else ""
        if me is None:
            log.write(Switch("", 0, ending, following))
        else:
            value = COMPUTING if ending == AWAY and me.call == RUNNING else 0
            log.write(Switch(me.name, me.steps, ending, following, value, *self.anchor(me, ending)))

    def anchor(self, me: ThreadActor, ending: str) -> tuple[str, int]:
        """The place at which its turn ends, and its visits there. Only a replay counts those."""
        return "", 0

    def on_choice(self, choice: Turn) -> None:
        log.write(choice)

    def on_fault(self, error: BaseException) -> None:
        fault(error)

    def on_alone(self) -> None:
        self.tracer.stop()

    def on_fork(self, me: ThreadActor) -> None:
        if self.native is not None:
            self.native.before_a_fork()

    def in_child(self) -> None:
        if self.native is not None:
            self.native.in_child()

    def on_let_go(self) -> None:
        if self.native is not None:
            self.native.let_go()
        self.tracer.stop()
        gc.set_threshold(*self._thresholds)
