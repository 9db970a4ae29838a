"""Let one thread run at a time, and ask a strategy which."""

from __future__ import annotations

import sys
from _thread import get_ident

from .actors import MAIN, Actor, Inputs, ThreadActor
from .choosing import Choosing
from .clock import clock
from .interfaces import Host, Strategy
from .operations import CALLS, DOES_ANYTHING, LEAVES, WHILE_LAP, Site
from .rules import rules
from .schedule import CHOSE, ENDED, PAUSED, WAITS, Loops, Turn
from .timers import Timers

__tracebackhide__ = True

THREAD_ENDS = 0  # to wait for this is to wait for any thread's end
_LAPS = 32 * WHILE_LAP
_LONGEST_TURN = 10_000  # steps; a loop in code outside the scope has no laps to count
_MOST_REFUSALS = 2


class ScheduledThread(ThreadActor):
    """A thread as the hooks see it."""

    scheduler: Scheduler


controlled: dict[int, ScheduledThread] = {}  # by ident


class Scheduler(Choosing):
    def __init__(self, host: Host, strategy: Strategy, loops: Loops, outlasted: dict[str, int]) -> None:
        super().__init__(host, strategy, Timers(outlasted))
        self._focus, self._laps, self.skims = strategy.focus, _LAPS * loops.stretch, loops.skims
        self._longest_turn = _LONGEST_TURN * min(loops.stretch, 8) if rules.is_fair else sys.maxsize
        self._uninterrupted = LEAVES if rules.has_all_sites else CALLS  # the end of a `with`, or what may be one
        self.actors: list[ThreadActor] = []  # all there have been
        self.choosers: list[Actor] = []  # those that are no threads, and only get values
        self.strangers: set[int] = set()  # threads that it does not control
        self._sees_objects = strategy.sees_objects or host.sees_objects
        self.main = self._begin_with(MAIN)
        clock.hold()

    def _begin_with(self, name: str) -> ThreadActor:
        me = self.new_thread(name)
        me.ident = get_ident()
        controlled.clear()
        controlled[me.ident] = me
        self._start_with(me)
        return me

    def new_thread(self, name: str) -> ScheduledThread:
        actor = ScheduledThread(name)
        actor.scheduler, actor.trail = self, [] if self.host.wants_trails else None
        actor.surprises = [] if self._asks_always else None
        self.actors.append(actor)
        return actor

    def new_chooser(self, name: str) -> Actor:
        actor = Actor(name)
        actor.trail = [] if self.host.wants_trails else None
        self.choosers.append(actor)
        return actor

    def admit(self, actor: ThreadActor) -> None:
        self.live.append(actor)
        self._ready.append(actor)
        self.alone = False
        if self.free:
            actor.wake()

    def restart_in_child(self, parent: ThreadActor) -> ThreadActor:
        self.actors, self.choosers, self.strangers, self.timers.waiting = [], [], set(), []
        self.main = me = self._begin_with(f"{parent.name}f{parent.forks}")
        me.thread, me.place = parent.thread, parent.place
        self.strategy.forked(me.name)
        return me

    def let_go(self) -> None:
        """From here on the program runs as it would without the explorer."""
        self.free = True
        controlled.clear()
        clock.let_run()
        self.host.on_let_go()
        for actor in self.live:
            actor.suspect = True
            actor.wake()

    # What the hooks call. Each runs on the thread `me`.

    def step(self, me: ThreadActor, site: Site, subject: int = 0) -> None:
        """`me` is about to do something that another thread could see."""
        me.busy = True
        try:
            if (me.suspect and not self._rejoin(me)) or self.unexplored:
                return
            me.steps += 1
            me.site, me.subject = site, subject
            if me.trail is not None:
                me.trail.append(site)
            if self._sees_objects:
                self.host.look(me, site, subject)
            if not site.is_minor and self._counts_to_a_forced_switch(me, site):
                return
            if self._focus is None or site.key in self._focus:
                chosen = self._choose(me)
                if chosen is not me:
                    self._pause(me, chosen)
        except Exception as error:
            self.host.on_fault(error)
        finally:
            me.busy = False
            if me.interruption is not None and site.verb != self._uninterrupted and not site.is_minor:
                me.raise_interruption()

    def _counts_to_a_forced_switch(self, me: ThreadActor, site: Site) -> bool:
        """Count the step, and let the others go first if `me` has run for too long. Return whether it had."""
        me.work += 1
        if me.skimmed is not None:
            me.skimmed.f_trace_opcodes, me.skimmed = True, None
        if me.lately is not None and self._owes_a_turn(me, me.lately, site):
            self._give_way(me, [actor for actor in self._ready if actor is not me])
            return True
        laps = 0
        if site.lap:
            laps = me.laps[site.id] = me.laps.get(site.id, 0) + site.lap
        if laps >= self._laps or me.work - me.napped_at > self._longest_turn:
            self._nap(me, site)
            return True
        return False

    def _pause(self, me: ThreadActor, chosen: ThreadActor | None) -> None:
        self._switch(me, PAUSED, chosen)
        if me.surprises is not None:  # the others may have put more into what it is about to go through
            foreseen = me.touches
            self.host.look(me, me.site, me.subject)
            me.surprises += [touch for touch in me.touches if touch not in foreseen]

    def sync(self, me: ThreadActor, verb: str, subject: int = 0) -> None:
        if not (self.alone or me.quiet):
            self.step(me, me.place.synced.get(verb) or me.place.sync(verb), subject)
        elif me.suspect:
            self._come_back(me)
        elif me.interruption is not None:
            me.raise_interruption()

    def block(
        self, me: ThreadActor, subject: int | Inputs | None, seconds: float | None = None, sleeps: bool = False
    ) -> bool:
        """Wait until `subject` is released, or ready. Return False if the time ran out. The caller must try again."""
        if me.interruption is not None:
            me.raise_interruption()
        me.busy = True
        try:
            if me.suspect:  # what it waits for may have come and gone
                self._rejoin(me)
                return True
            if self.free:
                return True
            self._ready.remove(me)
            if isinstance(subject, Inputs):
                me.inputs, subject = subject, None
                self.polling.append(me)
            me.awaits, me.timed_out, me.napped = subject, False, False
            if subject is not None:
                self.blocked.setdefault(subject, []).append(me)
                me.refused = subject, me.work, me.refused[2] + 1 if me.refused[:2] == (subject, me.work) else 0
            if seconds is not None:
                self.timers.add(me, seconds, sleeps)
                self.strategy.renew(me)
            if self._asks_always and not (self.alone or self.unexplored):
                self.host.look(me, None, subject or 0)
            self._switch(me, WAITS, self._choose(None))
            if me.timed_out:
                self.host.on_time_out(me)
        except Exception as error:
            self.host.on_fault(error)
        finally:
            me.busy, me.inputs = False, None
            if me.interruption is not None:
                me.raise_interruption()
        return not me.timed_out

    def pick(self, me: ThreadActor, actor: Actor, site: Site, options: list[int]) -> int:
        """Have a value, such as a delay, chosen for an actor that runs on `me`. The first is the plain one."""
        me.busy, value = True, options[0]
        try:
            if len(options) > 1 and not (self.free or self.unexplored) and (not me.suspect or self._rejoin(me)):
                actor.site, actor.choices = site, actor.choices + 1
                if actor.trail is not None:
                    actor.trail.append(site)
                value = self.strategy.pick(actor, options)
                if value != options[0]:
                    self.host.on_choice(Turn(actor.name, actor.choices, CHOSE, value))
        except Exception as error:
            self.host.on_fault(error)
        finally:
            me.busy = False
        return value

    def leave_unexplored(self, me: ThreadActor) -> None:
        """What follows is one step of `me`, whichever threads run in it."""
        self.unexplored = True
        if me.surprises is not None:
            me.surprises.append(DOES_ANYTHING)
            if self.has_others_ready() or self.timers.waiting:  # their steps will go unseen
                self.strategy.demote(me)

    def has_others_ready(self) -> bool:
        return len(self._ready) > 1

    def run_late(self, me: ThreadActor, microseconds: int) -> None:
        """Let time pass although `me` could run. It keeps the turn, even where a replay sits that time out."""
        me.busy = True
        self.timers.run_late(microseconds)
        me.busy = False

    def sleep(self, me: ThreadActor, seconds: float) -> float:
        """Return what is left to sleep in real time."""
        until = clock.now + round(seconds * 1e6)
        if not seconds:
            self.sync(me, "yields")
        while clock.now < until and not self.free:
            self.block(me, None, (until - clock.now) / 1e6, True)
        return max(until - clock.now, 0) / 1e6

    def released(self, me: ThreadActor | None, subject: int) -> None:
        if me is not None and not (me.busy or me.suspect):
            me.busy = True
            if not me.suspect:
                woken = self.blocked.get(subject, [])[:]
                for actor in woken:
                    self._make_ready(actor)
                starved = [actor for actor in woken if actor.refused[2] >= _MOST_REFUSALS]
                if starved and rules.is_fair and not (me.quiet or me.ended or self.unexplored):
                    self._give_way(me, starved)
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

    def finish(self, me: ThreadActor) -> None:
        me.busy = True
        try:
            if not me.suspect or self._rejoin(me):
                me.ended = True
                self.host.on_end()
                self._ready.remove(me)
                self.live.remove(me)
                for actor in self.blocked.get(id(me), []) + self.blocked.get(THREAD_ENDS, []):
                    self._make_ready(actor)
                if self.live:
                    self._switch(me, ENDED, self._choose(None))
        except Exception as error:
            self.host.on_fault(error)
