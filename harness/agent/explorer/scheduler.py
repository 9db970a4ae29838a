"""Let one thread run at a time, and ask a strategy which.

Only the running thread changes the scheduler's state. There are two exceptions, and both take `_mutex`: a parked
thread takes the turn away from one that blocks in native code, and any thread gives the turn out when nobody has it.
"""

from __future__ import annotations

from _thread import allocate_lock, get_ident
from collections import deque

from .. import threads
from . import log, outside
from .clock import clock, real, real_sleep
from .sites import WHILE_LAP, Site
from .tasks import MAIN, Task, acquire, controlled, release
from .timers import Timers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .modes import Mode
    from .strategies import Strategy

__tracebackhide__ = True

THREAD_ENDS = 0  # to wait for this is to wait for any thread's end
_LAPS = 32 * WHILE_LAP
_MOST_STEPS = 500_000
_LOOK, _SLOW_LOOK, _FOREVER = 0.001, 0.004, -1
_SETTLE_SECONDS = 0.05


class Scheduler:
    def __init__(self, mode: Mode, strategy: Strategy, stretch: int, outlasted: dict[str, int]) -> None:
        self.mode, self.strategy, self._focus = mode, strategy, strategy.focus
        self.timers, self._laps = Timers(outlasted), _LAPS * stretch
        self.tasks: list[Task] = []  # all there have been
        self.strangers: set[int] = set()  # threads that it does not control
        self.free = self.went_away = False
        self.switches = self.idle_ticks = 0
        self.main = self._begin_with(MAIN)
        clock.hold()

    def _begin_with(self, name: str) -> Task:
        me = self.new_task(name)
        me.ident, me.tid = get_ident(), threads.native_id()
        controlled.clear()
        controlled[me.ident] = me
        self.live, self._ready = [me], [me]
        self.running: Task | None = me
        self.watcher: Task | None = None  # the parked thread that looks after the running one
        self.alone = True
        self.away: list[Task] = []  # in native code, without the turn
        self.blocked: dict[int, list[Task]] = {}
        self._news: deque[Task | int] = deque()  # threads that are back, and what strangers have released
        self._mutex, self._watchdog = allocate_lock(), outside.Watchdog()
        return me

    def new_task(self, name: str) -> Task:
        task = Task(self, name)
        task.trail = [] if self.mode.wants_trails else None
        self.tasks.append(task)
        return task

    def admit(self, task: Task) -> None:
        self.live.append(task)
        self._ready.append(task)
        self.alone = False

    def restart_in_child(self, parent: Task) -> Task:
        self.tasks, self.strangers, self.timers.waiting = [], set(), []
        self.main = me = self._begin_with(f"{parent.name}f{parent.forks}")
        me.thread, me.place = parent.thread, parent.place
        self.strategy.forked(me.name)
        return me

    # What the hooks call. Each runs on the thread `me`.

    def step(self, me: Task, site: Site, subject: int = 0) -> None:
        """`me` is about to do something that another thread could see."""
        me.busy = True
        try:
            if me.suspect and not self._rejoin(me):
                return
            me.steps += 1
            me.site, me.subject = site, subject
            if me.trail is not None:
                me.trail.append(site)
            if site.lap:
                laps = me.laps[site.id] = me.laps.get(site.id, 0) + site.lap
                if laps >= self._laps:
                    return self._nap(me, site)
            if self._focus is None or site.key in self._focus:
                chosen = self._choose(me)
                if chosen is not me:
                    self._switch(me, log.PAUSED, chosen)
        except Exception as error:
            self.mode.fault(error)
        finally:
            me.busy = False
            if me.interruption is not None:
                me.raise_interruption()

    def sync(self, me: Task, verb: str, subject: int = 0) -> None:
        if not (self.alone or me.quiet):
            self.step(me, me.place.synced.get(verb) or me.place.sync(verb), subject)
        elif me.suspect:
            self._come_back(me)

    def _come_back(self, me: Task) -> None:
        me.busy = True
        try:
            self._rejoin(me)
        finally:
            me.busy = False

    def block(self, me: Task, subject: int | None, seconds: float | None = None, sleeps: bool = False) -> bool:
        """Wait until `subject` is released. Return False if the time ran out. The caller must then try again."""
        me.busy = True
        try:
            if me.suspect:  # what it waits for may have come and gone
                self._rejoin(me)
                return True
            if self.free:
                return True
            self._ready.remove(me)
            me.awaits, me.timed_out, me.napped = subject, False, False
            if subject is not None:
                self.blocked.setdefault(subject, []).append(me)
            if seconds is not None:
                self.timers.add(me, seconds, sleeps)
                self.strategy.renew(me)
            self._switch(me, log.WAITS, self._choose(None))
        except Exception as error:
            self.mode.fault(error)
        finally:
            me.busy = False
            if me.interruption is not None:
                me.raise_interruption()
        return not me.timed_out

    def sleep(self, me: Task, seconds: float) -> float:
        """Return what is left to sleep in real time."""
        until = clock.now + round(seconds * 1e6)
        if not seconds:
            self.sync(me, "yields")
        while clock.now < until and not self.free:
            self.block(me, None, (until - clock.now) / 1e6, True)
        return max(until - clock.now, 0) / 1e6

    def released(self, me: Task | None, subject: int) -> None:
        if me is not None and not (me.busy or me.suspect):
            me.busy = True
            if not me.suspect:
                for task in self.blocked.get(subject, ())[:]:
                    self._make_ready(task)
                me.busy = False
                return
            me.busy = False
        if me is None:
            self.strangers.add(get_ident())
        if me is None or not me.busy:
            self._tell(subject)
        else:  # a signal handler, which may have interrupted the holder of the mutex
            self._news.append(subject)
            me.wake()

    def finish(self, me: Task) -> None:
        me.busy = True
        try:
            if not me.suspect or self._rejoin(me):
                me.ended = True
                self._ready.remove(me)
                self.live.remove(me)
                for task in self.blocked.get(id(me), []) + self.blocked.get(THREAD_ENDS, []):
                    self._make_ready(task)
                if self.live:
                    self._switch(me, log.ENDED, self._choose(None))
        except Exception as error:
            self.mode.fault(error)

    def let_go(self) -> None:
        """From here on the program runs as it would without the explorer."""
        self.free = True
        controlled.clear()
        clock.let_run()
        self.mode.on_let_go()
        for task in self.live:
            task.suspect = True
            task.wake()

    # Choosing

    def _make_ready(self, task: Task) -> None:
        if task.awaits is not None:
            waiters = self.blocked[task.awaits]
            waiters.remove(task)
            if not waiters:
                del self.blocked[task.awaits]
            task.awaits = None
        if task in self.timers.waiting:
            self.timers.waiting.remove(task)
        self._ready.append(task)

    def _catch_up(self) -> None:
        if self.away:
            self._settle()
        while self._news:
            news = self._news.popleft()
            if isinstance(news, int):
                for task in self.blocked.get(news, [])[:]:
                    self._make_ready(task)
            elif news in self.away:
                self.away.remove(news)
                self._ready.append(news)
            elif news not in self._ready and not news.ended:  # a signal handler has ended its wait
                self._make_ready(news)
        if self.timers.waiting:
            for task in self.timers.due():
                task.timed_out = True
                self._make_ready(task)

    def _settle(self) -> None:
        """Wait for the threads that the last step has woken in native code, or their return would be left to chance."""
        for task in self.away:
            deadline = real() + _SETTLE_SECONDS
            while task.call != outside.RUNNING and not task.busy and outside.call_of(task) != task.call:
                real_sleep(0.00005)
                call = None if task.busy else self._watchdog.stalled_in(task, task)
                if call or real() > deadline:
                    task.call = call or outside.RUNNING
            while task.busy and task not in self._news and real() < deadline:
                real_sleep(0.00005)

    def _choose(self, current: Task | None) -> Task | None:
        """With no `current`, the turn must go to somebody else. None means that only the outside can help."""
        while True:
            if self.away or self._news or self.timers.waiting:
                self._catch_up()
            candidates = self._ready if current else [task for task in self._ready if not task.napped]
            if not candidates:
                if self._pass_time():
                    continue
                return None
            hasty = self.timers.hasty() if self.timers.waiting else None
            if hasty is not None:
                candidates = [*candidates, hasty]
            elif self.alone or (current and len(candidates) == 1):
                return candidates[0]
            chosen = self.strategy.choose(candidates, current)
            if chosen is None:  # it wants a thread that is not back yet
                real_sleep(_LOOK)
                continue
            if chosen is hasty:
                self.timers.hurry(chosen)
                self._catch_up()
            return chosen

    def _pass_time(self) -> bool:
        if self._ready:
            self.timers.pass_during_loops(self._ready)
            if self.expects_news():
                clock.mark()
                real_sleep(0.0002)
                clock.catch_up()
            for task in self._ready:
                task.napped = False
            return True
        if not self.timers.waiting or self.expects_news():
            return False
        first = self.timers.earliest()
        if first.deadline - clock.now > outside.seconds_to_alarm() * 1e6:
            return False
        clock.now = first.deadline
        first.laps.clear()
        self.idle_ticks += 1
        if self.idle_ticks >= self.mode.most_idle_ticks:
            self.mode.on_polling()
        return not self.free

    def expects_news(self) -> bool:
        """Whether something outside may act within real time, which virtual time must then not outrun."""
        if self.strangers or outside.has_children():
            return True
        if self.mode.patient:
            return self.main.name != MAIN or not all(outside.is_native_lock(task.call) for task in self.away)
        return not all(outside.is_untimed(task.call) for task in self.away)

    def _nap(self, me: Task, site: Site) -> None:
        me.laps.clear()
        if me.loop is not site:
            me.loop, me.loop_began = site, (clock.now, me.steps)
        if me.steps > _MOST_STEPS:
            return self.mode.on_too_long()
        me.napped = True
        self.strategy.demote(me)
        self._switch(me, log.LOOPED, self._choose(None))

    # Handing the turn on

    def _switch(self, me: Task, ending: str, chosen: Task | None) -> None:
        if self.free:
            return
        if not self.alone:
            self.switches += 1
            self.mode.on_switch(me, ending, chosen)
            if ending == log.ENDED and len(self.live) == 1 and chosen is not None:
                self.alone = True
                self.mode.on_alone()
        if chosen is me:
            return
        if chosen is None:
            acquire(self._mutex)
            self._go_idle()
            release(self._mutex)
        else:
            self.running = chosen
            if me.ended:
                self._appoint_watcher()
            chosen.wake()
        if not me.ended:
            self.park(me)

    def _go_idle(self) -> None:
        self.running = None
        clock.mark()
        self._resume()
        if self.running is None:
            self._appoint_watcher()
            if not self.free:
                self.mode.on_idle()

    def _resume(self) -> None:
        """Under the mutex: give the turn out, if nobody has it and somebody can take it."""
        if self.running is None and not self.free:
            clock.catch_up()
            chosen = self._choose(None)
            if chosen is not None:
                self.mode.on_switch(None, "", chosen)
                self.running = chosen
                self._appoint_watcher()
                chosen.wake()

    def _tell(self, news: Task | int) -> None:
        self._news.append(news)
        self._resume_if_idle()

    def _resume_if_idle(self) -> None:
        acquire(self._mutex)
        try:
            self._resume()
        finally:
            release(self._mutex)

    def _appoint_watcher(self) -> None:
        parked = [task for task in self.live if task is not self.running and task not in self.away]
        self.watcher = next((task for task in parked if not task.dozing), parked[0] if parked else None)
        if self.watcher is not None and self.watcher.dozing:
            self.watcher.wake()

    def _rejoin(self, me: Task) -> bool:
        """Return False if the scheduler has let go."""
        if self.free:
            return False
        acquire(self._mutex)  # the watcher may still be making up its mind
        away = me.suspect
        release(self._mutex)
        if away:
            began, since = me.went_away
            clock.now = max(clock.now, began + int((real() - since) * 1e6) * (not outside.is_untimed(me.call)))
            me.suspect = False
            self._tell(me)
            self.park(me)
        return not self.free

    def park(self, me: Task) -> None:
        pause = _LOOK
        if self.running is not me:
            self.watcher = me
        while self.running is not me and not self.free:
            try:
                if acquire(me.gate, True, pause):
                    me.dozing, pause = False, _LOOK
                    if self._news and self.running is None:
                        self._resume_if_idle()
                    continue
            except BaseException as error:  # from a signal handler; it is raised once the thread has its turn
                me.interruption = error
                self._tell(me)
                continue
            me.dozing = True
            pause = self._watch(me)
            me.dozing = pause == _FOREVER
        if self.watcher is me:
            self._appoint_watcher()

    def _watch(self, me: Task) -> float:
        """Return how long to sleep before the next look."""
        runner = self.running
        if self.watcher is not me or runner is me:
            return _FOREVER if runner is not me else _LOOK
        if runner is None:
            self._resume_if_idle()
            return _FOREVER if self.running is None and not self.timers.waiting else _LOOK
        progress = runner.steps, self.switches
        call = None if runner.busy else self._watchdog.stalled_in(runner, progress)
        if call is None or not self.strategy.lets_leave(runner, self._watchdog.silence()):
            return _LOOK if progress == (runner.steps, self.switches) else _SLOW_LOOK
        acquire(self._mutex)
        try:
            runner.suspect = True
            if runner.busy or self.running is not runner or progress != (runner.steps, self.switches):
                runner.suspect = self.free
            else:
                runner.call, runner.went_away, self.went_away = call, (clock.now, real()), True
                self._ready.remove(runner)
                self.away.append(runner)
                self.switches += 1
                self.mode.on_switch(runner, log.AWAY, None)
                self._go_idle()
        finally:
            release(self._mutex)
        return _LOOK

    def is_deadlocked(self) -> bool:
        """By the looks of it. Only the hang proof can be sure."""
        if self.timers.waiting or self.strangers or outside.has_children() or outside.seconds_to_alarm() < 1e9:
            return False
        return all(outside.is_native_lock(task.call) for task in self.away)
