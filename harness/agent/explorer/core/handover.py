"""Hand the turn from thread to thread, and take it from one that blocks in native code.

Only the running thread changes the scheduler's state. There are two exceptions, and both take `_mutex`: a parked
thread takes the turn away from one that blocks in native code, and any thread gives the turn out when nobody has it.
"""

from __future__ import annotations

from _thread import allocate_lock

from .actors import NativeCall, ThreadActor, acquire, release
from .choosing import Chooser
from .clock import clock, real, real_sleep
from .interfaces import Host, Outside, Strategy
from .operations import DOES_ANYTHING
from .roster import Control, Roster
from .schedule import AWAY, ENDED, PAUSED

__tracebackhide__ = True

_SOON, _LATER, _NEVER = 0.001, 0.004, -1  # seconds until the observer's next look
_QUICK_LOOKS = 2  # at one silence; each takes the core from whoever may end it


class Handover:
    def __init__(
        self, host: Host, strategy: Strategy, outside: Outside, control: Control, roster: Roster, chooser: Chooser
    ) -> None:
        self._host, self._strategy, self._outside = host, strategy, outside
        self._control, self._roster, self._chooser = control, roster, chooser
        self.went_away = self.has_preempted = False
        self.switches = 0

    def begin_with(self, me: ThreadActor) -> None:
        self.running: ThreadActor | None = me
        self.observer: ThreadActor | None = None  # the parked thread that looks after the running one
        self._mutex = allocate_lock()
        self._progress: object = None  # the running thread's, at the observer's last look
        self._silent_since, self._looks = 0.0, 0
        self._left_at: dict[ThreadActor, tuple[int, float]] = {}  # when each went away, in virtual and in real time

    def switch(self, me: ThreadActor, ending: str, chosen: ThreadActor | None) -> None:
        """Return once `me` has the turn again, or at once if it has ended."""
        if self._control.has_let_go:
            return
        if not self._control.is_alone:
            self._count(me, ending, chosen)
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
            chosen.gate.open()
        if not me.ended:
            self.park(me)
            if self._control.is_alone:
                self._host.inspector.on_going_on_alone()

    def _count(self, me: ThreadActor, ending: str, chosen: ThreadActor | None) -> None:
        self.switches += 1
        self.has_preempted |= ending == PAUSED
        self._report(me, ending, chosen)
        if ending == ENDED and len(self._roster.live) == 1 and chosen is not None:
            self._control.is_alone = True
            self._host.on_alone()
            if chosen.other_touches is not None:  # It goes on unseen.
                chosen.other_touches.append(DOES_ANYTHING)

    def _report(self, me: ThreadActor | None, ending: str, chosen: ThreadActor | None) -> None:
        if not self._control.is_unexplored:
            self._host.on_switch(me, ending, chosen)

    def _go_idle(self) -> None:
        self.running = None
        clock.mark()
        self._resume()
        if self.running is None:
            self._appoint_observer()
            if not self._control.has_let_go:
                self._host.on_idle()

    def _resume(self) -> None:
        """Under the mutex: give the turn out, if nobody has it and somebody can take it."""
        if self.running is None and not self._control.has_let_go:
            clock.catch_up()
            chosen = self._chooser.choose(None)
            if chosen is not None:
                self._report(None, "", chosen)
                self.running = chosen
                self._appoint_observer()
                chosen.gate.open()

    def tell(self, news: ThreadActor | int) -> None:
        """From a thread that does not have the turn."""
        self._roster.news.append(news)
        self._resume_if_idle()

    def _resume_if_idle(self) -> None:
        acquire(self._mutex)
        try:
            self._resume()
        finally:
            release(self._mutex)

    def _appoint_observer(self) -> None:
        roster = self._roster
        parked = [actor for actor in roster.live if actor is not self.running and actor not in roster.away]
        self.observer = next((one for one in parked if not one.gate.needs_waking), parked[0] if parked else None)
        if self.observer is not None and self.observer.gate.needs_waking:
            self.observer.gate.open()

    def rejoin(self, me: ThreadActor) -> bool:
        """For a thread that may have been away. Return False if the scheduler has let go."""
        if self._control.has_let_go:
            return False
        acquire(self._mutex)  # The observer may still be making up its mind.
        was_away = me.may_be_away
        release(self._mutex)
        if was_away:
            began, since = self._left_at.get(me, (0, real()))
            waited = 0 if me.call.is_untimed else int((real() - since) * 1e6)
            clock.now = max(clock.now, began + waited)
            me.may_be_away = False
            self.tell(me)
            self.park(me)
        return not self._control.has_let_go

    def park(self, me: ThreadActor) -> None:
        """Sleep until `me` has the turn, and look after the running thread meanwhile."""
        seconds, gate = _SOON, me.gate
        if self.running is not me:
            self.observer = me
        while self.running is not me and not self._control.has_let_go:
            try:
                if acquire(gate.lock, True, seconds):
                    gate.needs_waking, seconds = False, _SOON
                    if me.interruption is not None and me not in self._roster.ready:
                        self.tell(me)
                    if self._roster.news and self.running is None:
                        self._resume_if_idle()
                    continue
            except BaseException as error:  # A KeyboardInterrupt is raised once the thread has its turn.
                me.interruption = error
                self.tell(me)
                continue
            gate.needs_waking = True
            seconds = self._observe(me)
            gate.needs_waking = seconds == _NEVER
        while self._control.has_let_go and self._roster.lacks_the_gil(me):
            real_sleep(_SOON)
        if self.observer is me:
            self._appoint_observer()

    def _observe(self, me: ThreadActor) -> float:
        """Return how long to sleep before the next look."""
        runner = self.running
        if runner is me:
            return _SOON
        if self.observer is not me:
            return _NEVER
        if runner is None:
            self._resume_if_idle()
            return _NEVER if self.running is None and not self._roster.timers.waiting else _SOON
        progress = runner.steps, self.switches
        call = None if runner.busy else self._stalled_in(runner, progress)
        if call is not None:
            self._take_the_turn_from(runner, call, progress)
            return _SOON
        return _SOON if progress == (runner.steps, self.switches) and self._looks < _QUICK_LOOKS else _LATER

    def _stalled_in(self, runner: ThreadActor, progress: tuple[int, int]) -> NativeCall | None:
        """The call that keeps the running thread, if the others should go on without it."""
        if progress != self._progress:
            self._progress, self._silent_since, self._looks = progress, real(), 0
        self._looks += 1
        call = self._outside.stalled_in(runner, real() - self._silent_since)
        if call is None or self._control.is_unexplored:
            return call
        return call if self._strategy.lets_leave(runner, real() - self._silent_since) else None

    def _take_the_turn_from(self, runner: ThreadActor, call: NativeCall, progress: tuple[int, int]) -> None:
        acquire(self._mutex)
        try:
            runner.may_be_away = True  # From now on it must take the mutex before its next step.
            has_moved = self.running is not runner or progress != (runner.steps, self.switches)
            if runner.busy or has_moved or self._control.has_let_go:
                runner.may_be_away = self._control.has_let_go
            else:
                runner.call, self._left_at[runner], self.went_away = call, (clock.now, real()), True
                self._roster.send_away(runner)
                self.switches += 1
                self._report(runner, AWAY, None)
                self._go_idle()
        finally:
            release(self._mutex)
