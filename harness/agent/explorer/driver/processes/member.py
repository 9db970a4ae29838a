"""Stand for this process among the others: its scheduler's threads take their steps and wait as one actor there."""

from __future__ import annotations

from _thread import get_ident
from sys import _getframe

from ....cpython import origins
from ....frames import stacks
from ....originals import Real
from ...core.actors import ThreadActor, Wait
from ...core.clock import clock, real, real_sleep
from ...core.interfaces import Company, Meeting
from ...core.operations import PIPE, SOCKET
from ...core.schedule import PROCESS, STUCK
from ...core.scheduler import Scheduler, controlled
from ...hooks import clocks
from ...hooks.meetings import things
from ...points.scope import KIT
from .. import log, outside
from . import invitations
from .events import Begins, Changes, Ends, GivesWay, LetsGo, Steps, Waits
from .invitations import Invitation
from .leftovers import Leftovers
from .seat import Seat
from .table import ROOT
from .thinning import Thinning
from .watching import outwait_a_signal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

    from ...core.operations import Touch
    from .events import Event

__tracebackhide__ = True

_FOR_A_STRANGER, _MOMENT = 0.25, 0.0005  # seconds
_DEEPEST = 30


class Listener:
    """Hears of this process's steps. As it stands, it does nothing about them."""

    def forget(self) -> None:
        """In a fork."""

    def before(self, me: ThreadActor, meeting: Meeting) -> None:
        pass

    def after(self, me: ThreadActor, meeting: Meeting) -> None:
        pass


def _place_of_the_call() -> tuple[str, tuple[object, ...]]:
    """The file of the innermost caller that is not the standard library's, and the lines from there inwards."""
    lines: list[object] = []
    for frame in stacks.walk(_getframe(2), _DEEPEST):
        code = frame.f_code
        if not stacks.is_ours(code):
            file = code.co_filename
            lines.append((code.co_name, frame.f_lasti))
            if not (origins.is_standard(file) or file.startswith((KIT, "<"))):
                return file, tuple(lines)
    return origins.ANY_STANDARD_FILE, tuple(lines[:4])


class Member(Company):
    def __init__(
        self, process: outside.Process, seat: Seat, invite: Callable[[], Invitation], leftovers: Leftovers
    ) -> None:
        """`invite` gives what holds for all the programs of this schedule."""
        self._process, self.seat, self._table, self._invite = process, seat, seat.table, invite
        self._leftovers = leftovers
        self.listener, self.thinning = Listener(), Thinning()
        self._own_steps = self._delayed = 0
        self._is_forking = self.has_had_strangers = self._has_read_file_times = False
        self._handlers: list[Callable[[], None]] = []
        self._parked_thread = 0

    @property
    def _scheduler(self) -> Scheduler:
        return self._process.scheduler

    @property
    def has_company(self) -> bool:
        return len(self._table.live) > 1 and not self._table.control.has_let_go

    @property
    def changes(self) -> int:  # type: ignore[override]
        return self._table.changes + self._own_steps

    def may_hear_a_stranger(self) -> bool:
        """One that has just ended may have done so since the last look at the inputs."""
        return bool(self._strangers()) or (self.has_had_strangers and self._has_input())

    def _strangers(self) -> list[int]:
        known = {one.pid for one in self._table.live}
        children = [pid for pid in outside.children() if pid not in known] if outside.has_children() else []
        found = [pid for pid in children if not (outside.has_ended(pid) or outside.is_resource_tracker(pid))]
        self.has_had_strangers |= bool(found)
        return found

    def pids(self) -> set[int]:
        return {one.pid for one in self._table.actors.values()}

    def others_are_deadlocked(self) -> bool:
        """Whether all their threads wait without a time limit, for locks of their own processes."""
        others = [one for one in self._table.live if one.name != self.seat.name]
        waits = [one.waits for one in self._table.waiting() if one in others and one.waits]
        may_end = any(one.deadline is not None or one.hears_outside or one.touches for one in waits)
        return bool(others) and len(waits) == len(others) and not may_end

    def step(self, me: ThreadActor, meeting: Meeting) -> None:
        if self.has_company and not self._scheduler.control.is_unexplored:
            file, lines = _place_of_the_call()
            site = hash((file, lines, meeting.verb))
            if meeting.key in (PIPE, SOCKET) and len(lines) > 1:  # A library's own traffic is a poor place for a pause.
                file = origins.ANY_STANDARD_FILE
            if not self.thinning.skips(site, meeting.touches):
                self.listener.before(me, meeting)
                self._take_turns(Steps(self.seat.name, clock.now, site, meeting.verb, file, meeting.touches))
            elif self.thinning.ends_a_run:
                self.listener.before(me, meeting)
                self.give_way()

    def has_done(self, me: ThreadActor, meeting: Meeting) -> None:
        self._own_steps += 1
        if self.has_company:
            self.listener.after(me, meeting)

    def has_changed(self, touches: tuple[Touch, ...]) -> None:
        self._own_steps += 1
        if self.has_company:
            self.seat.tell(Changes(self.seat.name, clock.now, touches))

    def looks_at(self, path: str) -> None:
        self._leftovers.look_at(path)

    def reads_a_file_time(self) -> None:
        if not self._has_read_file_times:
            self._has_read_file_times = True
            log.write(log.ReadsFileTimes(self.seat.name))

    def give_way(self) -> None:
        if self.has_company:
            self._take_turns(GivesWay(self.seat.name, clock.now))

    def wait(self) -> bool:
        """Time is real once the first process has ended, or a child that it has leaked would sleep to its end."""
        if self.seat.is_overdue or (self._table.actors[ROOT].ended and self._scheduler.timers.waiting):
            self._scheduler.let_go()
            return True
        if not self.has_company:
            return False
        if self._a_stranger_ends_the_wait():
            return True
        scheduler, actor = self._scheduler, self.seat.actor
        first = scheduler.timers.earliest() if scheduler.timers.waiting else None
        wait, deadline = (first.wait, first.wait.deadline) if first else (Wait(), None)
        left = first.wait.deadline - clock.now if first else outside.FOR_EVER
        inputs = [one.wait.inputs for one in scheduler.roster.polling if one.wait.inputs]
        touches = tuple(touch for one in inputs for touch in things.awaited(one))
        early_ends = actor.wait.early_ends
        event = Waits(
            self.seat.name, clock.now, touches, deadline, wait.duration, wait.is_a_sleep, self._hears_outside(left)
        )
        self._take_turns(event, self._is_woken)
        if first is not None and actor.timed_out:
            first.wait.early_ends += actor.wait.early_ends - early_ends
            first.wait.deadline = min(first.wait.deadline, clock.now)
            first.pace.begin_a_run()
        return True

    def _hears_outside(self, microseconds: int) -> bool:
        """A thread that is away may wait for a process here too, but nothing tells when that is over."""
        is_away = not all(one.call.is_lock for one in self._scheduler.roster.away)
        return is_away or self._process.expects_news(microseconds)

    def _a_stranger_ends_the_wait(self) -> bool:
        """A quick tool gets time to finish. Or it would be left to chance which process goes on first."""
        strangers, deadline = self._strangers(), real() + _FOR_A_STRANGER
        while strangers and real() < deadline:
            is_at_work = any(map(outside.tree_is_at_work, strangers))
            if self._has_input():
                return True
            if not is_at_work:
                break
            real_sleep(_MOMENT)
        return False

    def _has_input(self) -> bool:
        return any(one.wait.inputs and one.wait.inputs.are_ready() for one in self._scheduler.roster.polling)

    def _is_woken(self) -> bool:
        """While another process has the turn, what it has done so far is no news from outside."""
        scheduler = self._scheduler
        if scheduler.roster.news:
            return True
        return self._table.running is None and bool(self._handlers or scheduler.timers.due() or self._has_input())

    def _take_turns(self, event: Event | None, is_woken: Callable[[], bool] = bool) -> None:
        self.is_parked, self._parked_thread = True, get_ident()
        try:
            untold = self.thinning.take_the_untold()
            if untold:
                self.seat.tell(Changes(self.seat.name, clock.now, untold))
            if event is not None:
                self.seat.tell(event)
            self.seat.await_the_turn(is_woken)
        except OSError:  # The process has become another user's, or has no descriptor left.
            self._table.control.has_let_go = True
        finally:
            self.is_parked = False
        self._go_on()

    def _go_on(self) -> None:
        table, scheduler, verdict = self._table, self._scheduler, self.seat.verdict
        self.seat.verdict = ""
        if verdict and not (verdict == STUCK and self._process.is_patient):
            scheduler.give_up(verdict)
        elif verdict or table.control.has_let_go:
            if not scheduler.control.has_let_go:
                scheduler.let_go()
        else:
            self._take_the_time()
        while self._handlers:
            self._handlers.pop(0)()
        scheduler.roster.news.extend(one for one in scheduler.roster.live if one.interruption is not None)

    def _take_the_time(self) -> None:
        table, timers = self._table, self._scheduler.timers
        clock.now = max(clock.now, table.clock.now - table.unspent_skip)
        clock.skip_to(table.clock.now)
        table.unspent_skip = 0
        if table.timers.delayed > self._delayed:
            timers.postpone(table.timers.delayed - self._delayed, None)
            self._delayed = table.timers.delayed

    def defer(self, handler: Callable[[], None]) -> None:
        """The handler must run on this thread, which is the main one."""
        if self._parked_thread == get_ident():
            self._handlers.append(handler)
            return
        self._handlers.append(bool)  # type: ignore[arg-type]  # It counts as a reason to wake up.
        while self.is_parked:
            real_sleep(_MOMENT)
        handler()

    def after_a_signal(self) -> None:
        for actor in [one for one in self._table.live if one.name != self.seat.name]:
            outwait_a_signal(actor.pid)
            if outside.has_ended(actor.pid):
                self.seat.tell(Ends(actor.name, clock.now, False))

    def fork(self, me: ThreadActor, call: Callable[[], Any]) -> Any:
        self._is_forking = True
        try:
            result = call()
        finally:
            self._is_forking = False
        pid = result[0] if isinstance(result, tuple) else result
        if pid and get_ident() in controlled:
            me.busy = True
            self.seat.tell(Begins(PROCESS + me.latest_child, clock.now, pid))
            me.busy = False
        return result

    def in_child(self) -> None:
        """A fork by native code has no seat, and goes on by itself."""
        if not self._is_forking or self._table.control.has_let_go:
            self._process.company = None
            return
        self._is_forking = False
        self._handlers.clear()
        self.listener.forget()
        self.thinning = Thinning()
        self._begin(None)

    def take_a_seat(self) -> None:
        """In a program that has been started afresh."""
        self._begin(Begins(PROCESS + self._scheduler.main.name, clock.now, Real.getpid()))

    def _begin(self, event: Begins | None) -> None:
        main = self._scheduler.main
        self.seat.name, main.busy = PROCESS + main.name, True
        self._take_turns(event)
        main.busy = False

    def spawn(self, me: ThreadActor, call: Callable[[], int]) -> int:
        """Only a child that takes a seat uses up a name. A replay also has the tools that the first imports run."""
        me.forks += 1
        name = me.latest_child
        invitations.leave(self._invite()._replace(parent=Real.getpid(), name=name, time=clocks.state()))

        def has_a_seat() -> bool:
            self.seat.catch_up()
            return PROCESS + name in self._table.actors

        try:
            pid = call()
            if not outside.is_resource_tracker(pid):
                invitations.await_an_answer(pid, has_a_seat)
                self.has_had_strangers |= not (has_a_seat() or outside.is_resource_tracker(pid))
        finally:
            invitations.withdraw()
            me.forks -= not has_a_seat()
        return pid

    def leave(self, *, ends: bool) -> None:
        if self.has_company:
            self.seat.tell(Ends(self.seat.name, clock.now, ends))
        self._process.company = None
        self.has_had_strangers |= not ends
        if self.seat.verdict:
            self._scheduler.host.on_endless(self.seat.verdict)
            self.let_go()

    def let_go(self) -> None:
        try:
            self.seat.tell(LetsGo(self.seat.name, clock.now))
        except OSError:
            self._table.control.has_let_go = True
