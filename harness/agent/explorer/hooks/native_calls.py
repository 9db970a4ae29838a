"""Answer the questions of the preloaded C library, so that native code takes its steps in the one scheduler.

A native thread is an ordinary actor, which runs Python only in here. Its waits are all of one kind: for a word of
memory to change. The real locks stay real, so the scheduler can let go at any moment.
"""

from __future__ import annotations

from _thread import get_ident

from ...cpython import preloaded, versions
from ...cpython.preloaded import GO_ON, IS_A_WRITE, IS_ATOMIC, NOT_CONTROLLED, TIMED_OUT, WAKE_UP
from ..core.actors import Inputs, ThreadActor
from ..core.clock import clock, real_sleep
from ..core.operations import (
    ATOMIC,
    CHOICE,
    FOR_LAP,
    MEMORY,
    NATIVE,
    READS,
    SYNC,
    TAKES_THE_GIL,
    WAKES_UP,
    WHOLE,
    WRITES,
    Deed,
    Site,
)
from ..core.roster import GIL
from ..core.scheduler import ScheduledThread, Scheduler, controlled
from ..points.instructions import Breakpoints
from ..points.native_survey import Survey
from ..points.tracer import Tracer
from . import clocks, lifecycle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

__tracebackhide__ = True

_VERBS = {
    preloaded.LOCKS: "acquires",
    preloaded.UNLOCKS: "releases",
    preloaded.AWAITS: "waits for a condition",
    preloaded.SIGNALS: "signals",
    preloaded.POSTS: "posts a semaphore",
    preloaded.TAKES: "takes a semaphore",
    preloaded.MEETS: "waits for other threads",
    preloaded.JOINS: "joins a thread",
}
_FIRST_TICKET = 16  # The answers are below it.
_YIELD, _LONGEST_YIELD, _QUICK_YIELDS = 10e-6, 0.005, 100  # A yield is a sleep, and longer after so many in a row.
_YIELD_BEFORE_A_LIMIT = 50e-6  # the longest, while a wait could time out
_MOMENT, _FOR_EVER = 0.00005, 1e9  # seconds


class _Word(Inputs):
    def __init__(self, address: int, value: int) -> None:
        self.address, self._word, self._value = address, preloaded.word_at(address), value

    def are_ready(self) -> bool:
        return bool(self._word.value != self._value)


class NativeCalls:
    def __init__(self, tracer: Tracer, on_fault: Callable[[BaseException], None]) -> None:
        self._tracer, self._on_fault = tracer, on_fault
        self.library = preloaded.Library(self._ask)
        self._sites: dict[tuple[str, int], Site] = {}
        self._inside: set[int] = set()  # the idents of the threads that wait for an answer
        self.stacks: dict[ThreadActor, list[tuple[str, int, str]]] = {}  # theirs, if a story will be told
        self.on_waking: Callable[[ThreadActor], None] = lambda me: None  # for no reason

    def take_control(self, scheduler: Scheduler, *, survey_steps: int = 0, with_stacks: bool = False) -> None:
        self._scheduler, self._with_stacks = scheduler, with_stacks
        self._starts: dict[int, lifecycle.Start] = {}
        self._yields = 0
        self.breakpoints = Breakpoints(self.library, scheduler.loops)
        self.survey = Survey(self.library, survey_steps) if survey_steps and self.library.can_step else None
        self.library.survey.steps_left = 0
        self.in_child()
        scheduler.after_a_step = self._after_a_step

    def in_child(self) -> None:
        self._inside.clear()
        self.library.runner.value = self._scheduler.main.tid
        self.library.take_control(with_stacks=self._with_stacks)

    def on_switch(self, chosen: ThreadActor | None) -> None:
        self.library.runner.value = chosen.tid if chosen else 0
        self.library.withdraw_the_nudge()
        if chosen is not None:
            self.breakpoints.on_switch(chosen)

    def let_go(self) -> None:
        self.library.let_go()
        self.breakpoints.remove()

    def before_a_fork(self) -> None:
        """Without a GIL, a fork stops all Python code, and its handlers may wait for threads that need ours."""
        if versions.IS_FREE_THREADED and any(actor.is_native for actor in self._scheduler.roster.live):
            self._scheduler.let_go()
            self._wait_for_the_others()

    def _after_a_step(self, me: ThreadActor, site: Site) -> None:
        if not self.breakpoints.are_all_set:
            self.breakpoints.set()
        if self.survey is not None and not me.is_in_a_library:
            self.survey.go_on(me, self.survey.entries_at(site))
        elif self.survey is None and self.breakpoints.are_all_set:
            self._scheduler.after_a_step = None

    def _ask(
        self,
        question: int,
        caller: int,
        thing: int,
        value: int,
        nanoseconds: int,
        has_the_gil: int,
        stack: Any,
        depth: int,
    ) -> int:
        ident = get_ident()
        me = self._starts[thing].actor if question == preloaded.BEGINS else controlled.get(ident)
        if me is None or (me.busy and question != preloaded.BEGINS) or self.library.has_missed_the_gil():
            return NOT_CONTROLLED
        if question == preloaded.READS_THE_CLOCK:
            return clocks.read(value)
        if question == preloaded.TAKES_THE_GIL and not self._is_worth_a_stop(caller):
            return GO_ON
        if me.may_be_away and has_the_gil and question in (*_VERBS, preloaded.ACCESSES):
            return GO_ON  # To wait for its turn would be to give the GIL up.
        self._inside.add(ident)
        me.questions, me.waits_for_real = me.questions + 1, False
        try:
            if depth:
                self.stacks[me] = self._stack(stack[:depth], exact=caller)
            return self._in_turn(me, question, (caller, thing, value, nanoseconds / 1e9), bool(has_the_gil))
        except Exception as error:
            self._on_fault(error)
            return NOT_CONTROLLED
        finally:
            me.is_in_a_library, me.deed = False, None
            self.stacks.pop(me, None)
            self._inside.discard(ident)

    def _is_worth_a_stop(self, caller: int) -> bool:
        return self._scheduler.roster.gil_holder is not None or self.library.is_in_an_extension(caller)

    def _in_turn(self, me: ScheduledThread, question: int, call: tuple[int, int, int, float], has_the_gil: bool) -> int:
        scheduler, roster = self._scheduler, self._scheduler.roster
        me.is_in_a_library, me.is_in_a_callback = question != preloaded.TAKES_THE_GIL, True
        if me.may_be_away:
            me.busy = True
            scheduler.handover.rejoin(me)
            me.busy = False
        if has_the_gil and not scheduler.control.has_let_go:
            roster.set_gil_holder(me)
        answer = self._answer(me, question, *call)
        me.is_in_a_callback = False
        if not scheduler.control.has_let_go:
            if has_the_gil:
                roster.set_gil_holder(None)
            if self.survey is not None and not me.quiet and not scheduler.control.is_alone and not me.ended:
                self.survey.go_on(me, call[:1])
            return answer
        if roster.gil_holder is me:
            self._wait_for_the_others()
            roster.gil_holder = None
        return answer if question == preloaded.STARTS else NOT_CONTROLLED

    def _wait_for_the_others(self) -> None:
        """After the scheduler has let go. They need the GIL to get out of here."""
        roster = self._scheduler.roster
        while any(one.is_in_a_library and one.ident != get_ident() for one in roster.live):
            real_sleep(_MOMENT)

    def _answer(self, me: ScheduledThread, question: int, caller: int, thing: int, value: int, seconds: float) -> int:
        scheduler = self._scheduler
        if question in _VERBS:
            return self._before_an_operation(me, question, caller, thing)
        if question == preloaded.ACCESSES:
            self._before_an_access(me, caller, thing, value)
        elif question == preloaded.WAITS:
            return self._wait(me, _Word(thing, value), seconds)
        elif question == preloaded.TAKES_THE_GIL:
            self._before_taking_the_gil(me, caller)
        elif question == preloaded.SLEEPS and seconds > _YIELD:
            return GO_ON + self._sleep(me, seconds)
        elif question in (preloaded.SLEEPS, preloaded.YIELDS):
            self._yield(me)
        elif question == preloaded.WAKES:
            return GO_ON + self._wake(thing)
        elif question == preloaded.SPINS:  # It has taken about so long to notice that.
            scheduler.sleep(me, _LONGEST_YIELD)
        else:
            return self._start_or_end(me, question, thing)
        return GO_ON

    def _site(self, verb: str, key: str, address: int, lap: int = 0) -> Site:
        if (verb, address) not in self._sites:
            path, offset = self.library.locate(address)
            if key in (MEMORY, ATOMIC):
                number = hash(self.breakpoints.names[address])
            else:  # The address is that behind a call.
                number, offset = hash((path, offset, verb)), offset - 1
            self._sites[verb, address] = Site(number, key, verb, lap, path, offset)
        return self._sites[verb, address]

    def _stack(self, addresses: list[int], exact: int) -> list[tuple[str, int, str]]:
        """Up to the interpreter. A return address lies behind its call, unless a signal has come there."""
        found = []
        for address in addresses:
            if self.library.is_a_librarys(address):
                path, offset = self.library.locate(address)
                is_interrupted = address == exact and address in self.breakpoints.names
                found.append((path, offset if is_interrupted else offset - 1, NATIVE))
        return found

    def _step(self, me: ScheduledThread, site: Site, thing: int, key: str, *, writes: bool) -> None:
        if me in self.stacks and key:
            me.deed = Deed(
                key, ((thing, WHOLE, writes),), tuple(self.stacks[me]), self.library.locate(thing, is_code=False)
            )
        self._scheduler.sync(me, site.verb, thing, site)

    def _before_an_operation(self, me: ScheduledThread, question: int, caller: int, thing: int) -> int:
        is_a_lock = question == preloaded.LOCKS
        site = self._site(_VERBS[question], SYNC, caller, FOR_LAP if is_a_lock else 0)
        is_told = question in (preloaded.LOCKS, preloaded.SIGNALS, preloaded.AWAITS)
        self._step(me, site, thing, SYNC if is_told else "", writes=True)
        if self.survey is not None and question in (preloaded.LOCKS, preloaded.UNLOCKS):
            self.survey.note_a_lock(me, thing, is_held=is_a_lock)
        if question == preloaded.JOINS:
            self._join(me, thing)
        elif question == preloaded.AWAITS and self._wakes_up_for_no_reason(me, caller):
            return WAKE_UP
        return GO_ON

    def _before_taking_the_gil(self, me: ScheduledThread, caller: int) -> None:
        """An extension has done without it for a while, so other threads may have had it."""
        scheduler = self._scheduler
        while scheduler.roster.gil_holder is not None and not scheduler.control.has_let_go:
            scheduler.block(me, GIL)
        if self.library.is_in_an_extension(caller):
            self._step(me, self._site(TAKES_THE_GIL, SYNC, caller), GIL, "", writes=False)

    def _wakes_up_for_no_reason(self, me: ScheduledThread, caller: int) -> bool:
        if me.quiet or self._scheduler.control.is_alone:
            return False
        wakes_up = self._scheduler.pick(me, me, self._site(WAKES_UP, CHOICE, caller), [0, 1])
        if wakes_up:
            self.on_waking(me)
        return bool(wakes_up)

    def _before_an_access(self, me: ScheduledThread, place: int, address: int, flags: int) -> None:
        control = self._scheduler.control
        if me.quiet or control.is_alone or control.is_unexplored:
            self.breakpoints.rest(place)
            self._scheduler.after_a_step = self._after_a_step
        elif self.breakpoints.count_a_hit(me, place):
            key = ATOMIC if flags & IS_ATOMIC else MEMORY
            site = self._site(WRITES if flags & IS_A_WRITE else READS, key, place)
            self._step(me, site, address, key, writes=bool(flags & IS_A_WRITE))

    def _wait(self, me: ScheduledThread, word: _Word, seconds: float) -> int:
        """A wait without a limit times out if it should go on in the kernel, where something outside may end it."""
        self._yields, has_a_limit = 0, 0 <= seconds < _FOR_EVER
        if self._scheduler.block(me, word, seconds if has_a_limit else None):
            return GO_ON
        me.waits_for_real = not has_a_limit
        return TIMED_OUT if has_a_limit else NOT_CONTROLLED

    def _sleep(self, me: ScheduledThread, seconds: float) -> int:
        """Return the nanoseconds that are left, if something has woken the thread."""
        self._yields, until = 0, clock.now + round(seconds * 1e6)
        return 1000 * max(until - clock.now, 0) if self._scheduler.block(me, None, seconds, True) else 0

    def _yield(self, me: ScheduledThread) -> None:
        has_a_limit = not all(actor.wait.is_a_sleep for actor in self._scheduler.timers.waiting)
        self._yields += 1
        seconds = _YIELD * max(self._yields - _QUICK_YIELDS, 1)
        self._scheduler.sleep(me, min(seconds, _YIELD_BEFORE_A_LIMIT if has_a_limit else _LONGEST_YIELD))

    def _wake(self, thing: int) -> int:
        """The waiters on the word at that address, or the thread of that ident. Return how many there are."""
        roster = self._scheduler.roster
        waiters = [
            one
            for one in dict.fromkeys([*roster.polling, *roster.timers.waiting])
            if one.is_in_a_library and thing in (one.ident, getattr(one.wait.inputs, "address", None))
        ]
        roster.news.extend(waiters)
        return len(waiters)

    def _join(self, me: ScheduledThread, ident: int) -> None:
        scheduler = self._scheduler
        other = next((one for one in reversed(scheduler.actors) if one.ident == ident and one is not me), None)
        if other is None or not other.is_native:
            return
        while not other.ended and not scheduler.control.has_let_go:
            scheduler.block(me, id(other))
        while other.ended and ident in self._inside:  # It needs the GIL to get out of here.
            real_sleep(_MOMENT)
        if self.survey is not None:
            self.survey.note_an_order(other, me)

    def _start_or_end(self, me: ScheduledThread, question: int, ticket: int) -> int:
        self._yields = 0
        if question == preloaded.STARTS:
            ticket = _FIRST_TICKET + len(self._scheduler.actors)
            start = self._starts[ticket] = lifecycle.Start(me, None, self._tracer, is_divided=False)
            start.actor.is_native = True
            if self.survey is not None:
                self.survey.note_an_order(me, start.actor)
            return ticket
        if question == preloaded.BEGINS:
            self.library.keep_the_thread_state()
            self._starts[ticket].begin()
        elif question == preloaded.HAS_STARTED:
            self._starts[ticket].admit()
        elif question == preloaded.ENDS:
            lifecycle.end(me, self._tracer)
        return GO_ON
