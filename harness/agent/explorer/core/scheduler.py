"""Let one thread run at a time, and ask a strategy which.

This is what the hooks call. The state is in its parts: the `Roster` knows who can run, the `Timers` when waits end,
the `Chooser` picks the next thread, and the `Handover` gives that one the turn.
"""

from __future__ import annotations

from _thread import get_ident

from . import gaps
from .actors import MAIN, Actor, Inputs, ThreadActor
from .choosing import Chooser
from .clock import clock
from .fairness import LET_ONE_GO_FIRST, Pace
from .handover import Handover
from .interfaces import Host, Outside, Strategy
from .operations import CALLS, DOES_ANYTHING, LEAVES, WHILE_LAP, Site
from .roster import Control, Roster
from .rules import rules
from .schedule import CHOSE, ENDED, LOOPED, PAUSED, SPINNING, WAITS, Loops, Turn
from .thinning import Thinning
from .timers import Timers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable

__tracebackhide__ = True

_MOST_STEPS = 500_000
_HURRIED_RUN = 20_000  # skipped visits, which take 20 ms
_STEPS_OF_A_LONG_LOOP = 20_000
_THINNED = ("acquires", "releases", "gets", "puts", "yields")


class ScheduledThread(ThreadActor):
    """A thread as the hooks see it."""

    scheduler: Scheduler


controlled: dict[int, ScheduledThread] = {}  # by ident


class Scheduler:
    def __init__(
        self, host: Host, outside: Outside, strategy: Strategy, loops: Loops, outlasted: dict[str, int]
    ) -> None:
        self.host, self.outside, self.strategy, self.loops = host, outside, strategy, loops
        self.control, self.timers = Control(), Timers(clock, outlasted)
        self.roster = Roster(self.timers)
        self.chooser = Chooser(strategy, outside, self.control, self.roster, self.timers, self.give_up)
        self.handover = Handover(host, strategy, outside, self.control, self.roster, self.chooser)
        self.gaps = self.chooser.gaps
        self._focus = strategy.focus
        self._inspects = strategy.sees_objects or host.inspector.sees_objects
        self.after_a_step: Callable[[ThreadActor, Site], None] | None = None  # when the thread is about to go on
        self._begin_with(MAIN)
        clock.hold()

    def _begin_with(self, name: str) -> None:
        self.actors: list[ThreadActor] = []  # all there have been
        self.choosers: list[Actor] = []  # those that are no threads, and only get values
        self.foreign_threads: set[int] = set()  # the idents of threads that it does not control
        thins = self.loops.thins_after is not None
        self.thinning = Thinning(self.actors, self.loops, self._may_poll) if thins else None
        self.main = me = self.new_thread(name)
        me.ident = get_ident()
        controlled.clear()
        controlled[me.ident] = me
        self.roster.clear()
        self.roster.add(me)
        self.control.is_alone = True
        self.handover.begin_with(me)

    def new_thread(self, name: str) -> ScheduledThread:
        actor = ScheduledThread(name, Pace(self.loops.stretch))
        actor.scheduler, actor.trail = self, [] if self.host.wants_trails else None
        actor.other_touches = [] if self.strategy.sees_objects else None
        if self.thinning is not None:
            self.thinning.add(actor)
        self.actors.append(actor)
        return actor

    @property
    def has_thinned(self) -> bool:
        return self.thinning is not None and self.thinning.skipped > 0

    def new_chooser(self, name: str) -> Actor:
        actor = Actor(name)
        actor.trail = [] if self.host.wants_trails else None
        self.choosers.append(actor)
        return actor

    def admit(self, actor: ThreadActor) -> None:
        self.roster.add(actor)
        self.control.is_alone = False
        if self.control.has_let_go:
            actor.gate.open()

    def restart_in_child(self, parent: ThreadActor) -> ThreadActor:
        self.restart_as(parent.latest_child)
        self.main.thread, self.main.place = parent.thread, parent.place
        return self.main

    def restart_as(self, name: str) -> None:
        """In a child process, whose only thread has that name."""
        self._begin_with(name)
        self.strategy.forked(name)

    def let_go(self) -> None:
        """From here on the program runs as it would without the explorer."""
        self.control.has_let_go = True
        if self.outside.company is not None:
            self.outside.company.let_go()
        controlled.clear()
        clock.let_run()
        self.host.on_let_go()
        for actor in self.roster.live:
            actor.may_be_away = True
            actor.gate.open()

    def give_up(self, verdict: str) -> None:
        self.host.on_endless(verdict)
        self.let_go()

    # What the hooks call. Each runs on the thread `me`.

    def step(self, me: ThreadActor, site: Site, subject: int = 0) -> None:
        """`me` is about to do something that another thread could see."""
        me.busy = True
        try:
            if (me.may_be_away and not self.handover.rejoin(me)) or self.control.is_unexplored:
                return
            me.steps += 1
            me.site, me.subject = site, subject
            if me.trail is not None:
                me.trail.append(site)
            if self._inspects:
                self.host.inspector.look(me, site, subject)
            has_switched = not site.is_minor and self._forces_a_switch(me, site)
            if not has_switched and (self._focus is None or site.key in self._focus):
                chosen = self.chooser.choose(me)
                if chosen is not me:
                    self._pause(me, chosen)
            if self.after_a_step is not None:
                self.after_a_step(me, site)
        except Exception as error:
            self.host.on_fault(error)
        finally:
            me.busy = False
            if me.interruption is not None:
                _raise_where_it_is_safe(me, site)

    def _forces_a_switch(self, me: ThreadActor, site: Site) -> bool:
        """Count the step, and let the others go first if `me` has run for too long. Return whether it had."""
        if me.skimmed is not None:
            me.skimmed.f_trace_opcodes, me.skimmed = True, None
        if self.thinning is not None:
            self.thinning.steps_left -= 1
        duty = me.pace.count(site, self.roster.ready)
        if not duty:
            return False
        if duty == LET_ONE_GO_FIRST:
            self.gaps.add(gaps.LOOP)
            self._give_way(me, [actor for actor in self.roster.ready if actor is not me])
        else:
            self._end_a_long_run(me, site)
        return True

    def _give_way(self, me: ThreadActor, others: list[ThreadActor]) -> None:
        if me.pace.loop is None or me.pace.loop.function != me.site.function:  # A loop's own frame is not thinned.
            self._note_a_preemption()
        self.strategy.demote(me)
        self.handover.switch(me, LOOPED, self.chooser.choose_among(others))

    def _end_a_long_run(self, me: ThreadActor, site: Site) -> None:
        if me.pace.loop is not site:
            self._note_a_preemption()
        elif site.lap == WHILE_LAP and self._may_hurry():
            me.pace.count_skipped(_HURRIED_RUN)
        me.pace.begin_a_run()
        me.pace.note_loop(site, clock.now)
        if me.pace.steps > _MOST_STEPS:
            return self.give_up(SPINNING)
        if self.has_others_ready() or self.timers.waiting:
            self.gaps.add(gaps.LOOP)
        me.pace.is_held_back = True
        self.strategy.demote(me)
        self.handover.switch(me, LOOPED, self.chooser.choose(None))

    def _note_a_preemption(self) -> None:
        if self.thinning is not None:
            self.thinning.on_preemption()

    def _may_poll(self, me: ThreadActor) -> bool:
        """A long loop that counts its rounds mostly ends by itself, unless it runs for a set time."""
        is_late = self.thinning is not None and self.thinning.steps_left < -_STEPS_OF_A_LONG_LOOP
        is_timed = gaps.CLOCK in self.gaps or any(actor.wait.is_a_sleep for actor in self.timers.waiting)
        return me.is_in_a_library or self.host.may_poll(me, trusts_counters=is_late and not is_timed)

    def _may_hurry(self) -> bool:
        """A stress loop may run for a set time. That passes faster once it has shown all, unless a timeout is set."""
        has_had_plenty = self.thinning is not None and self.thinning.has_had_plenty
        return has_had_plenty and all(actor.wait.is_a_sleep for actor in self.timers.waiting)

    def _pause(self, me: ThreadActor, chosen: ThreadActor | None) -> None:
        self._note_a_preemption()
        self.handover.switch(me, PAUSED, chosen)
        if me.other_touches is not None:  # The others may have put more into what it is about to go through.
            foreseen = me.touches
            self.host.inspector.look(me, me.site, me.subject)
            me.other_touches += [touch for touch in me.touches if touch not in foreseen]

    def sync(self, me: ThreadActor, verb: str, subject: int = 0, site: Site | None = None) -> None:
        """A step that a hook takes, such as one at a lock. Only native code has a `site` of its own for that."""
        if not (self.control.is_alone or me.quiet):
            site = site or me.place.synced.get(verb) or me.place.sync(verb)
            if self.thinning is None or verb not in _THINNED or not self.thinning.skips(me, site):
                return self.step(me, site, subject)
        if me.may_be_away:
            me.busy = True
            try:
                self.handover.rejoin(me)
            finally:
                me.busy = False
        elif me.interruption is not None:
            me.raise_interruption()

    def block(
        self, me: ThreadActor, subject: int | Inputs | None, seconds: float | None = None, is_a_sleep: bool = False
    ) -> bool:
        """Wait until `subject` is released, or ready. Return False if the time ran out. The caller must try again."""
        me.raise_interruption()
        me.busy = True
        try:
            if me.may_be_away:  # What it waits for may have come and gone.
                self.handover.rejoin(me)
                return True
            if self.control.has_let_go:
                return True
            self.roster.block(me, subject)
            if seconds is not None:
                self.timers.add(me, seconds, is_a_sleep)
                self.strategy.renew(me)
            if self.strategy.sees_objects and not (self.control.is_alone or self.control.is_unexplored):
                self.host.inspector.look(me, None, me.wait.subject or 0)
            self.handover.switch(me, WAITS, self.chooser.choose(None))
            if me.timed_out:
                self.host.on_time_out(me)
        except Exception as error:
            self.host.on_fault(error)
        finally:
            me.busy, me.wait.inputs = False, None
            if me.interruption is not None:
                me.raise_interruption()
        return not me.timed_out

    def pick(self, me: ThreadActor, actor: Actor, site: Site, options: list[int]) -> int:
        """Have a value, such as a delay, chosen for an actor that runs on `me`. The first is the plain one."""
        if len(options) == 1 or self.control.has_let_go or self.control.is_unexplored:
            return options[0]
        me.busy, value = True, options[0]
        try:
            if not me.may_be_away or self.handover.rejoin(me):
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
        self.control.is_unexplored = True
        if me.other_touches is not None:
            me.other_touches.append(DOES_ANYTHING)
            if self.has_others_ready() or self.timers.waiting:  # Their steps will go unseen.
                self.strategy.demote(me)

    def has_others_ready(self) -> bool:
        return len(self.roster.ready) > 1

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
        while clock.now < until and not self.control.has_let_go:
            self.block(me, None, (until - clock.now) / 1e6, True)
        return max(until - clock.now, 0) / 1e6

    def released(self, me: ThreadActor | None, subject: int) -> None:
        """Those that wait for `subject` may try again. With no `me`, a foreign thread has released it."""
        if me is None:
            self.foreign_threads.add(get_ident())
            self.handover.tell(subject)
        elif me.busy:  # This is a signal handler, which may have interrupted the holder of the mutex.
            self.roster.news.append(subject)
            me.gate.open()
        elif me.may_be_away or not self._release_in_turn(me, subject):
            self.handover.tell(subject)

    def _release_in_turn(self, me: ThreadActor, subject: int) -> bool:
        """Return False if `me` has just lost the turn. It cannot while it is `busy`."""
        me.busy = True
        has_the_turn = not me.may_be_away
        if has_the_turn:
            starved = [actor for actor in self.roster.release(subject) if actor.pace.is_starved]
            if starved and not (me.quiet or me.ended or self.control.is_unexplored):
                self._give_way(me, starved)
        me.busy = False
        return has_the_turn

    def finish(self, me: ThreadActor) -> None:
        me.busy = True
        try:
            if not me.may_be_away or self.handover.rejoin(me):
                me.ended = True
                self.host.inspector.on_end()
                self.roster.remove(me)
                if self.roster.live:
                    self.handover.switch(me, ENDED, self.chooser.choose(None))
        except Exception as error:
            self.host.on_fault(error)


def _raise_where_it_is_safe(me: ThreadActor, site: Site) -> None:
    """An exception just before the end of a `with` block would leave its lock taken. Format 1 sees a call there."""
    if not site.is_minor and site.verb != (LEAVES if rules.has_all_sites else CALLS):
        me.raise_interruption()
