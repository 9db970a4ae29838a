"""Let one thread run at a time, and ask a strategy which."""

from __future__ import annotations

import sys
from _thread import get_ident

from .actors import MAIN, Actor, Inputs, ThreadActor
from .clock import clock, real_sleep
from .handover import LOOK, Handover
from .interfaces import Host, Strategy
from .operations import CALLS, DOES_ANYTHING, LEAVES, WHILE_LAP, Site
from .rules import rules
from .schedule import CHOSE, ENDED, LOOPED, PAUSED, POLLING, SPINNING, WAITS, Loops, Turn
from .timers import Timers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

__tracebackhide__ = True

THREAD_ENDS = 0  # to wait for this is to wait for any thread's end
_LAPS = 32 * WHILE_LAP
_MOST_STEPS = 500_000
_LONGEST_TURN = 10_000  # steps; a loop in code outside the scope has no laps to count
_NAPS_IN_A_ROUND = 8
_MOST_REFUSALS = 2


class ScheduledThread(ThreadActor):
    """A thread as the hooks see it."""

    scheduler: Scheduler


controlled: dict[int, ScheduledThread] = {}  # by ident


class Scheduler(Handover):
    def __init__(self, host: Host, strategy: Strategy, loops: Loops, outlasted: dict[str, int]) -> None:
        super().__init__(host, strategy, Timers(outlasted))
        self._focus, self._laps, self.skims = strategy.focus, _LAPS * loops.stretch, loops.skims
        self._longest_turn = _LONGEST_TURN * loops.stretch if rules.is_fair else sys.maxsize
        self._uninterrupted = LEAVES if rules.has_all_sites else CALLS  # the end of a `with`, or what may be one
        self.actors: list[ThreadActor] = []  # all there have been
        self.choosers: list[Actor] = []  # those that are no threads, and only get values
        self.heard_outside = False  # a thread has waited on its descriptors in real time
        self.strangers: set[int] = set()  # threads that it does not control
        self.idle_ticks = 0
        self._asks_always, self._sees_objects = strategy.sees_objects, strategy.sees_objects or host.sees_objects
        self._ask: Callable[..., Any] = strategy.choose  # it gives back one of the threads that it is given
        self.main = self._begin_with(MAIN)
        clock.hold()

    def _begin_with(self, name: str) -> ThreadActor:
        me = self.new_thread(name)
        me.ident = get_ident()
        controlled.clear()
        controlled[me.ident] = me
        self._start_with(me)
        self.blocked: dict[int, list[ThreadActor]] = {}
        self.polling: list[ThreadActor] = []  # those that wait on descriptors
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
            if me.skimmed is not None:
                me.skimmed.f_trace_opcodes, me.skimmed = True, None
            if me.lately is not None and self._owes_a_turn(me, me.lately, site):
                return self._give_way(me, [actor for actor in self._ready if actor is not me])
            if me.steps - me.napped_at > self._longest_turn:
                return self._nap(me, site)
            if site.lap:
                laps = me.laps[site.id] = me.laps.get(site.id, 0) + site.lap
                if laps >= self._laps:
                    return self._nap(me, site)
            if self._focus is None or site.key in self._focus:
                chosen = self._choose(me)
                if chosen is not me:
                    self._switch(me, PAUSED, chosen)
                    if me.surprises is not None:  # the others may have put more into what it is about to go through
                        foreseen = me.touches
                        self.host.look(me, site, subject)
                        me.surprises += [touch for touch in me.touches if touch not in foreseen]
        except Exception as error:
            self.host.on_fault(error)
        finally:
            me.busy = False
            if me.interruption is not None and site.verb != self._uninterrupted:
                me.raise_interruption()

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
                me.refused = subject, me.steps, me.refused[2] + 1 if me.refused[:2] == (subject, me.steps) else 0
            if seconds is not None:
                self.timers.add(me, seconds, sleeps)
                self.strategy.renew(me)
            if self._asks_always and not (self.alone or self.unexplored):
                self.host.look(me, None, subject or 0)
            self._switch(me, WAITS, self._choose(None))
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
                self._ready.remove(me)
                self.live.remove(me)
                for actor in self.blocked.get(id(me), []) + self.blocked.get(THREAD_ENDS, []):
                    self._make_ready(actor)
                if self.live:
                    self._switch(me, ENDED, self._choose(None))
        except Exception as error:
            self.host.on_fault(error)

    # Choosing

    def _make_ready(self, actor: ThreadActor) -> None:
        if actor.awaits is not None:
            waiters = self.blocked[actor.awaits]
            waiters.remove(actor)
            if not waiters:
                del self.blocked[actor.awaits]
            actor.awaits = None
        elif actor in self.polling:
            self.polling.remove(actor)
        if actor.in_timed_wait:
            actor.in_timed_wait = False
            self.timers.waiting.remove(actor)
        self._ready.append(actor)

    def _catch_up(self) -> None:
        for actor in self.away:
            self.host.settle(actor, self._news)
        while self._news:
            news = self._news.popleft()
            if isinstance(news, int):
                for actor in self.blocked.get(news, [])[:]:
                    self._make_ready(actor)
            elif news in self.away:
                self.away.remove(news)
                self._ready.append(news)
            elif news not in self._ready and not news.ended:  # a signal handler has ended its wait
                self._make_ready(news)
        for actor in self.polling[:]:
            if actor.inputs and actor.inputs.are_ready():
                self._make_ready(actor)
        if self.timers.waiting:
            for actor in self.timers.due():
                actor.timed_out = True
                self._make_ready(actor)

    def _choose(self, current: ThreadActor | None) -> ThreadActor | None:
        """With no `current`, the turn must go to somebody else. None means that only the outside can help."""
        while True:
            if self.away or self._news or self.timers.waiting or self.polling:
                self._catch_up()
            candidates = self._ready if current else [actor for actor in self._ready if not actor.napped]
            if not candidates:
                if self._pass_time():
                    continue
                return None
            if self.unexplored:
                return candidates[0]
            hasty = self.timers.hasty() if self.timers.waiting else None
            if hasty is not None:
                candidates = [*candidates, hasty]
            elif self.alone or (current and len(candidates) == 1 and not self._asks_always):
                return candidates[0]
            chosen: ThreadActor | None = self._ask(candidates, current)
            if chosen is None:  # it wants a thread that is not back yet
                real_sleep(LOOK)
                continue
            if chosen is hasty:
                self.timers.hurry(chosen)
                self._catch_up()
            return chosen

    def _pass_time(self) -> bool:
        if self._ready:
            self.timers.pass_during_loops(self._ready)
            if self.host.expects_news():
                clock.mark()
                real_sleep(0.0002)
                clock.catch_up()
            for actor in self._ready:
                actor.napped = False
            return True
        first = self.timers.earliest() if self.timers.waiting else None
        if first is None and self.polling and self.host.keeps_listening():
            self.heard_outside = self.polling[0].timed_out = True
            self._make_ready(self.polling[0])
            return True
        if first is None or self.host.expects_news(first.deadline - clock.now):
            self.heard_outside |= bool(self.polling and first)
            return False
        clock.skip_to(first.deadline)
        self._count_nap(first)
        self.idle_ticks += 1
        if self.idle_ticks >= self.host.most_idle_ticks:
            self.host.on_endless(POLLING)
            self.let_go()
        return not self.free

    # Fairness

    def _count_nap(self, actor: ThreadActor) -> None:
        actor.laps.clear()
        actor.naps, actor.napped_at = actor.naps + 1, actor.steps
        if actor.naps % _NAPS_IN_A_ROUND == 0 and rules.is_fair:
            actor.owed, actor.lately = actor.lately or set(), set()

    def _owes_a_turn(self, me: ThreadActor, lately: set[Site], site: Site) -> bool:
        """A loop naps at the same place each time, and may hold there just what the others need.

        So in each round of naps it also gives way once at every site that it passed in the round before.
        """
        lately.add(site)
        if site not in me.owed or len(self._ready) == 1:
            return False
        me.owed.remove(site)
        return True

    def _give_way(self, me: ThreadActor, others: list[ThreadActor]) -> None:
        self.strategy.demote(me)
        chosen = self._ask(others, None)
        while chosen is None:  # it wants a thread that is not back yet
            real_sleep(LOOK)
            chosen = self._ask(others, None)
        self._switch(me, LOOPED, chosen)

    def _nap(self, me: ThreadActor, site: Site) -> None:
        self._count_nap(me)
        if me.loop is not site:
            me.loop, me.loop_began = site, (clock.now, me.steps)
        if me.steps > _MOST_STEPS:
            self.host.on_endless(SPINNING)
            return self.let_go()
        me.napped = True
        self.strategy.demote(me)
        self._switch(me, LOOPED, self._choose(None))
