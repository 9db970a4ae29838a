"""Who can run, when time passes, and who must give way. The strategy chooses among the rest."""

from __future__ import annotations

from . import gaps
from .actors import ThreadActor
from .clock import clock, real_sleep
from .handover import LOOK, Handover
from .interfaces import Host, Strategy
from .operations import Site
from .rules import rules
from .schedule import LOOPED, POLLING, SPINNING
from .timers import Timers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

__tracebackhide__ = True

_MOST_STEPS = 500_000
_NAPS_IN_A_ROUND = 8


class Choosing(Handover):
    def __init__(self, host: Host, strategy: Strategy, timers: Timers) -> None:
        super().__init__(host, strategy, timers)
        self.idle_ticks = 0
        self.gaps: set[str] = set()
        self.heard_outside = False  # a thread has waited on its descriptors in real time
        self._ask: Callable[..., Any] = strategy.choose  # it gives back one of the threads that it is given
        self._asks_always = strategy.sees_objects

    def _start_with(self, me: ThreadActor) -> None:
        super()._start_with(me)
        self.blocked: dict[int, list[ThreadActor]] = {}
        self.polling: list[ThreadActor] = []  # those that wait on descriptors

    def let_go(self) -> None:
        raise NotImplementedError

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
            hasty = self._next_to_expire() if self.timers.waiting else None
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

    def _next_to_expire(self) -> ThreadActor | None:
        """The timed wait that may end although a thread could run. If an earlier one may not, that is a gap."""
        hasty, first = self.timers.hasty(), self.timers.earliest()
        if hasty is not first and not self.alone:
            self.gaps.add(gaps.SLEEP if first.sleeps else gaps.TIMEOUT)
        return hasty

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
        actor.naps, actor.napped_at = actor.naps + 1, actor.work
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
        self.gaps.add(gaps.LOOP)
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
            me.loop, me.loop_began = site, (clock.now, me.work)
        if me.work > _MOST_STEPS:
            self.host.on_endless(SPINNING)
            return self.let_go()
        if len(self._ready) > 1 or self.timers.waiting:
            self.gaps.add(gaps.LOOP)
        me.napped = True
        self.strategy.demote(me)
        self._switch(me, LOOPED, self._choose(None))
