"""One process's place at the table: it tells the others what it does, and sleeps until it has the turn."""

from __future__ import annotations

from ...core.clock import clock, real
from ...core.schedule import STUCK
from .. import outside
from .board import Bell, Board
from .events import Ends, LetsGo, Stalls, Wakes
from .table import ROOT, Change, ProcessActor, Table
from .watching import Watch, outwait_the_end

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable

    from .events import Event

__tracebackhide__ = True

# The seconds between two looks at the others: while none runs, and otherwise for each process that there is.
_IDLE_TICK, _TICK = 0.001, 0.003
_IDLE_PATIENCE = 0.5  # seconds in which nothing has worked; then only a hang proof can say more
_REAL_DELAY = 0.5  # seconds that a process may sit out a delay, where time is real


class Seat:
    def __init__(
        self, table: Table, on_change: Callable[[Change], None], *, sits_out_skips: bool, ends_at: float
    ) -> None:
        """`on_change` is called in the process that brings one about, before any other can act on it.

        When the real clock is at `ends_at`, all processes go on by themselves.
        """
        self._ends_at = ends_at
        self.table, self._on_change, self._sits_out_skips = table, on_change, sits_out_skips
        self.name, self._board = ROOT, Board()
        self.verdict = ""  # if it is this process that has found the schedule endless

    @property
    def actor(self) -> ProcessActor:
        return self.table.actors[self.name]

    @property
    def has_the_turn(self) -> bool:
        running = self.table.running
        return running is not None and running.name == self.name

    @property
    def is_overdue(self) -> bool:
        return real() > self._ends_at

    def catch_up(self) -> None:
        with self._board:
            self._read()

    def _read(self) -> None:
        for event in self._board.news():
            self.table.apply(event)

    def tell(self, event: Event, *, if_latest: int | None = None) -> None:
        """`if_latest` is the count of events on which this one rests, if it is void after any other."""
        table = self.table
        with self._board:
            self._board.lock()
            self._read()
            is_void = event.actor in table.actors and table.actors[event.actor].ended and not isinstance(event, LetsGo)
            if table.control.has_let_go or is_void or if_latest not in (None, table.events):
                return
            change = table.apply(event)
            if change is not None:
                self._on_change(change)
            self._board.add(event)
        self.verdict = table.verdict
        if table.control.has_let_go:
            for actor in table.live:
                Bell(actor.name).ring()
        elif change is not None and change.after is not None and change.after.name != self.name:
            Bell(change.after.name).ring()
        elif table.is_deadlocked():
            self.verdict = "" if table.actors[ROOT].ended else STUCK
            if not self.verdict:
                self.tell(LetsGo(self.name, clock.now))

    def await_the_turn(self, is_woken: Callable[[], bool] = bool) -> None:
        """Or the end of control. `is_woken` says whether something outside has ended this process's wait."""
        table = self.table
        if not self._may_go_on():
            with Bell(self.name) as bell:
                self._sleep(bell, is_woken)
        while table.dying and not table.control.has_let_go:
            outwait_the_end(table.dying.pop())

    def _may_go_on(self) -> bool:
        return self.has_the_turn or self.table.control.has_let_go or bool(self.verdict)

    def _sleep(self, bell: Bell, is_woken: Callable[[], bool]) -> None:
        table, watch = self.table, Watch(-1)
        self.catch_up()
        while not self._may_go_on():
            if watch.events != table.events:
                watch = Watch(table.events)
                clock.now = max(clock.now, table.clock.now - table.unspent_skip)
                clock.mark()
            bell.wait(_TICK * len(table.live) if table.running else _IDLE_TICK)
            self.catch_up()
            if self.is_overdue:
                self.tell(LetsGo(self.name, clock.now))
            elif watch.events == table.events:
                self._look_after_the_others(watch)
            if not self._may_go_on() and self.name in table.actors and self.actor in table.waiting() and is_woken():
                self.tell(Wakes(self.name, clock.now), if_latest=table.events)

    def _look_after_the_others(self, watch: Watch) -> None:
        table, runner = self.table, self.table.running
        if runner is None:
            clock.catch_up()
        for actor in table.live if runner is None else [runner]:
            if outside.has_ended(actor.pid):
                return self.tell(Ends(actor.name, clock.now, False), if_latest=watch.events)
        if runner is not None:
            grace = _REAL_DELAY + table.unspent_skip / 1e6 if self._sits_out_skips else 0
            if watch.has_stalled(runner.pid, grace):
                self.tell(Stalls(runner.name, clock.now), if_latest=watch.events)
        elif not table.live or (watch.seconds > _IDLE_PATIENCE and self._is_all_quiet()):
            self.tell(LetsGo(self.name, clock.now), if_latest=watch.events)

    def _is_all_quiet(self) -> bool:
        table, pids = self.table, {one.pid for one in self.table.live}
        if table.timers.waiting or any(outside.is_at_work(one.pid) for one in table.live if one in table.roster.away):
            return False
        return not any(outside.is_at_work(pid) for known in pids for pid in outside.descendants(known, pids))
