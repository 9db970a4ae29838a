"""Hand the turn from thread to thread, and take it from one that blocks in native code.

Only the running thread changes the scheduler's state. There are two exceptions, and both take `_mutex`: a parked
thread takes the turn away from one that blocks in native code, and any thread gives the turn out when nobody has it.
"""

from __future__ import annotations

from _thread import allocate_lock
from collections import deque

from .actors import ThreadActor, acquire, release
from .clock import clock, real
from .interfaces import Host, Strategy
from .operations import DOES_ANYTHING
from .schedule import AWAY, ENDED, PAUSED
from .timers import Timers

__tracebackhide__ = True

LOOK, _SLOW_LOOK, _FOREVER = 0.001, 0.004, -1
_QUICK_LOOKS = 2  # at one silence; each takes the core from whoever may end it


class Handover:
    def __init__(self, host: Host, strategy: Strategy, timers: Timers) -> None:
        self.host, self.strategy, self.timers = host, strategy, timers
        self.free = self.went_away = self.has_preempted = False
        self.unexplored = False  # for now, nothing is counted, chosen or recorded
        self.switches = 0

    def _start_with(self, me: ThreadActor) -> None:
        self.live, self._ready = [me], [me]
        self.running: ThreadActor | None = me
        self.observer: ThreadActor | None = None  # the parked thread that looks after the running one
        self.alone = True
        self.away: list[ThreadActor] = []  # in native code, without the turn
        self._news: deque[ThreadActor | int] = deque()  # threads that are back, and what strangers have released
        self._mutex = allocate_lock()
        self._progress: object = None  # the running thread's, at the observer's last look
        self._silent_since, self._looks = 0.0, 0

    def _choose(self, current: ThreadActor | None) -> ThreadActor | None:
        raise NotImplementedError

    def _switch(self, me: ThreadActor, ending: str, chosen: ThreadActor | None) -> None:
        if self.free:
            return
        if not self.alone:
            self.switches += 1
            self.has_preempted |= ending == PAUSED
            self._report(me, ending, chosen)
            if ending == ENDED and len(self.live) == 1 and chosen is not None:
                self.alone = True
                self.host.on_alone()
                if chosen.surprises is not None:  # it goes on unseen
                    chosen.surprises.append(DOES_ANYTHING)
        if chosen is me:
            return
        if chosen is None:
            acquire(self._mutex)
            self._go_idle()
            release(self._mutex)
        else:
            self.running = chosen
            if me.ended:
                self._appoint_observer()
            chosen.wake()
        if not me.ended:
            self.park(me)
            if self.alone:
                self.host.on_going_on_alone()

    def _report(self, me: ThreadActor | None, ending: str, chosen: ThreadActor | None) -> None:
        if not self.unexplored:
            self.host.on_switch(me, ending, chosen)

    def _go_idle(self) -> None:
        self.running = None
        clock.mark()
        self._resume()
        if self.running is None:
            self._appoint_observer()
            if not self.free:
                self.host.on_idle()

    def _resume(self) -> None:
        """Under the mutex: give the turn out, if nobody has it and somebody can take it."""
        if self.running is None and not self.free:
            clock.catch_up()
            chosen = self._choose(None)
            if chosen is not None:
                self._report(None, "", chosen)
                self.running = chosen
                self._appoint_observer()
                chosen.wake()

    def _tell(self, news: ThreadActor | int) -> None:
        self._news.append(news)
        self._resume_if_idle()

    def _resume_if_idle(self) -> None:
        acquire(self._mutex)
        try:
            self._resume()
        finally:
            release(self._mutex)

    def _appoint_observer(self) -> None:
        parked = [actor for actor in self.live if actor is not self.running and actor not in self.away]
        self.observer = next((actor for actor in parked if not actor.dozing), parked[0] if parked else None)
        if self.observer is not None and self.observer.dozing:
            self.observer.wake()

    def _rejoin(self, me: ThreadActor) -> bool:
        """Return False if the scheduler has let go."""
        if self.free:
            return False
        acquire(self._mutex)  # the observer may still be making up its mind
        away = me.suspect
        release(self._mutex)
        if away:
            began, since = me.went_away
            clock.now = max(clock.now, began + int((real() - since) * 1e6) * (not me.call.is_untimed))
            me.suspect = False
            self._tell(me)
            self.park(me)
        return not self.free

    def park(self, me: ThreadActor) -> None:
        pause = LOOK
        if self.running is not me:
            self.observer = me
        while self.running is not me and not self.free:
            try:
                if acquire(me.gate, True, pause):
                    me.dozing, pause = False, LOOK
                    if me.interruption is not None and me not in self._ready:
                        self._tell(me)
                    if self._news and self.running is None:
                        self._resume_if_idle()
                    continue
            except BaseException as error:  # a KeyboardInterrupt; it is raised once the thread has its turn
                me.interruption = error
                self._tell(me)
                continue
            me.dozing = True
            pause = self._watch(me)
            me.dozing = pause == _FOREVER
        if self.observer is me:
            self._appoint_observer()

    def _watch(self, me: ThreadActor) -> float:
        """Return how long to sleep before the next look."""
        runner = self.running
        if self.observer is not me or runner is me:
            return _FOREVER if runner is not me else LOOK
        if runner is None:
            self._resume_if_idle()
            return _FOREVER if self.running is None and not self.timers.waiting else LOOK
        progress = runner.steps, self.switches
        call = None
        if not runner.busy:
            if progress != self._progress:
                self._progress, self._silent_since, self._looks = progress, real(), 0
            self._looks += 1
            call = self.host.stalled_in(runner, real() - self._silent_since)
        if call is None or not (self.unexplored or self.strategy.lets_leave(runner, real() - self._silent_since)):
            is_fresh = progress == (runner.steps, self.switches) and self._looks < _QUICK_LOOKS
            return LOOK if is_fresh else _SLOW_LOOK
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
                self._report(runner, AWAY, None)
                self._go_idle()
        finally:
            release(self._mutex)
        return LOOK

    def _come_back(self, me: ThreadActor) -> None:
        me.busy = True
        try:
            self._rejoin(me)
        finally:
            me.busy = False
