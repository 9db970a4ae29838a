"""Follow one schedule in a process that the supervisor watches like any other, and write down what happens."""

from __future__ import annotations

import sys
from _thread import get_ident
from os import _exit

from ...frames import stacks
from ...hooks import patching, threads
from ...originals import Real
from ...recording import journal
from ..core.actors import RUNNING, NativeCall, ThreadActor
from ..core.clock import clock, real_sleep
from ..core.operations import WAKES_UP, Site
from ..core.schedule import LOOPED, PAUSED, POLLING, WAITS, Turn
from ..core.scheduler import controlled
from ..hooks import importlib_bootstrap
from ..points.scope import Scope
from ..points.tracer import Tracer
from ..strategies.follow import Follow
from . import log, programs
from .accesses import Accesses
from .baseline import excuses
from .log import Access, Detail, Skipped, Woken
from .messages import IN_CONTROL, OVERDUE, Request
from .modes import Mode
from .narrating import Narrator
from .outside import Process
from .programs import Program

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

    from .processes import narrating
    from .processes.invitations import Invitation
    from .processes.member import Member
    from .processes.table import Change, ProcessActor


_BEYOND_THE_LIST = 40  # turns that are still written down
_MOST_WAKINGS = 200
_PATIENCE = 1.0  # seconds that native code may take longer than it took before


def _access(site: Site) -> Access:
    return Access(site.verb, site.key, site.file, site.line)


def _name(actor: Any) -> str:
    if actor.is_native:
        return f"{log.NATIVE_THREAD} {[one for one in actor.scheduler.actors if one.is_native].index(actor) + 1}"
    record = threads.by_ident.get(actor.ident)
    return record.name if record else f"thread {actor.name}"


def _is_an_idle_loop(actor: ThreadActor) -> bool:
    return actor.wait.inputs is not None and actor.wait.inputs.is_a_loops


class _FollowedProcess(Process):
    """The outside, as far as the schedule says what it did last time."""

    def __init__(self, turns: list[Turn]) -> None:
        super().__init__(is_patient=True)
        self.follow = Follow(turns, _PATIENCE, self._may_come)

    def _may_come(self, name: str) -> bool:
        return any(actor.name == name for actor in self.scheduler.roster.away) or bool(self.scheduler.foreign_threads)

    def stalled_in(self, runner: ThreadActor, silence: float) -> NativeCall | None:
        """The call may be much quicker this time."""
        return RUNNING if self.follow.is_due_to_leave_at_work(runner) else super().stalled_in(runner, silence)

    def keeps_listening(self) -> bool:
        return not (self.follow.is_in_last_turn() and self.is_deadlocked())


class Replay(Mode):
    tells_a_story = True

    def __init__(self, tracer: Tracer, scope: Scope, request: Request) -> None:
        process = _FollowedProcess(request.turns)
        super().__init__(tracer, scope, process, request)
        self._follow = process.follow
        self._process_narrator: narrating.Narrator | None = None
        self._overdue_at = float("inf")  # the skipped microseconds at which it has waited for stuck children in vain
        self.inspector = self._accesses = Accesses(scope, self._follow, len(request.turns) + _BEYOND_THE_LIST)
        self._narrator = Narrator(self._follow.has_values_left)
        # In microseconds: all the time that has been skipped, and how much of it the log and the story have.
        self._skipped = self._logged_skips = self._told_skipped = 0
        self._wakings_left = _MOST_WAKINGS
        self._early_ends: dict[ThreadActor, int] = {}

    def play(self, program: Program) -> NoReturn:
        """A library's import may start native threads, which a prepared search has not had among its actors."""
        if self.native is not None:
            self.native.on_waking = self._on_waking
            if self._request.prepare:
                status = programs.execute(lambda: program.prepare(lambda: self._play(program)))
                _exit(status or 1)
        self._play(program)

    def _play(self, program: Program) -> NoReturn:
        self._begin()
        if self._request.uncontrolled:
            self.scheduler.let_go()
        elif self._request.processes:
            self.meet_processes(Follow(self._request.turns))
        status = programs.execute(program.run)
        programs.shut_down(program)
        self.leave()
        _exit(status)

    def join(self, invitation: Invitation, orders: Any) -> None:
        self._begin()
        self.meet_processes(Follow(self._request.turns), invitation)

    def leave(self) -> None:
        self.has_kept_control()
        super().leave()

    def _begin(self) -> None:
        request, clock.on_skip = self._request, self._on_skip
        record_exception = threads.record_exception

        def record_and_note(error: BaseException | None, *, in_worker: bool = False, task: str = "") -> None:
            if error is not None and excuses.cover(error, task, ends_a_child=in_worker or self.is_another_program):
                return
            me = controlled.get(threads.current().ident)
            if me is not None and error is not None and not isinstance(error, SystemExit):
                if self._process_narrator is not None:
                    self._process_narrator.on_failure()
                self._describe(me, "fails", stacks.of_traceback(error.__traceback__), task)
                me.quiet += 1
                self.tracer.suspend()
            self.has_kept_control()
            record_exception(error, in_worker=in_worker, task=task)

        threads.record_exception = record_and_note
        importlib_bootstrap.when_imported("concurrent.futures._base", self._watch_futures)
        journal.tell(IN_CONTROL, holds=True)
        self.take_control(self._follow, request.loops, request.outlasted)

    def _listen(self, member: Member) -> None:
        from .processes import narrating

        member.listener = self._process_narrator = narrating.Narrator(self.scheduler, member)

    def _on_change(self, change: Change) -> None:
        assert self._member is not None and self._process_narrator is not None
        if self._member.seat.table.switches <= len(self._request.turns) + _BEYOND_THE_LIST:
            super()._on_change(change)
            self._process_narrator.on_change(change)

    def _anchor_of(self, process: ProcessActor) -> tuple[str, int]:
        return process.anchor

    def _name(self, actor: ThreadActor) -> str:
        if self._process_narrator is not None and actor is self.scheduler.main:
            return self._process_narrator.name
        return _name(actor)

    def _watch_futures(self, module: Any) -> None:
        """A failure may wait in a future for long, and the story should end where it happened."""
        set_exception, places = module.Future.set_exception, set()

        def note_and_set(future: Any, exception: Any) -> Any:
            me = controlled.get(get_ident())
            if me is not None and not me.busy and issubclass(type(exception), BaseException):
                me.busy = True
                stack = stacks.of_traceback(exception.__traceback__)
                if stack and stack[0] not in places:
                    places.add(stack[0])
                    self._describe(me, log.KEEPS_A_FAILURE, stack)
                me.busy = False
            return set_exception(future, exception)

        patching.replace(module.Future, "set_exception", note_and_set)

    def _stack_of(self, me: ThreadActor) -> list[stacks.Site]:
        in_a_library = self.native.stacks.get(me, []) if self.native else []
        return [*in_a_library, *stacks.sites(stacks.walk(sys._current_frames().get(me.ident)))]

    def _on_waking(self, me: ThreadActor) -> None:
        if self._accesses.turns_left > 0:
            self._describe(me, WAKES_UP)

    def _on_skip(self, microseconds: int) -> None:
        self._skipped += microseconds
        self._note_stuck_children()
        if self._skipped > self._overdue_at:
            journal.tell(OVERDUE, is_deadlocked=True)
            self.scheduler.let_go()
        if self._request.real_time:
            real_sleep(microseconds / 1e6)
        elif self._skipped > self._logged_skips * 1.1:
            self._logged_skips = self._skipped
            log.write(Skipped(self._skipped / 1e6))

    def on_time_out(self, me: ThreadActor) -> None:
        skipped, self._told_skipped = self._skipped - self._told_skipped, self._skipped
        is_early, self._early_ends[me] = me.wait.early_ends > self._early_ends.get(me, 0), me.wait.early_ends
        if (
            self.scheduler.control.is_unexplored
            or self._accesses.turns_left <= 0
            or not (is_early or self._wakings_left > 0)
        ):
            return
        self._wakings_left -= 1
        is_a_loop = _is_an_idle_loop(me)  # the narrator tells of its timers, and of their coming early
        has_timed_out = not (me.wait.is_a_sleep or is_a_loop)
        stack = self._stack_of(me)[:30]
        log.write(
            Woken(me.name, Real.getpid(), self._name(me), stack, has_timed_out, skipped, is_early and not is_a_loop)
        )

    def on_timing(self, me: ThreadActor, loop: Any, departure: str, microseconds: int = 0) -> None:
        self._told_skipped = self._skipped
        self._narrator.on_timing(me, loop, departure, microseconds)  # type: ignore[arg-type]

    def anchor(self, me: ThreadActor, ending: str) -> tuple[str, int]:
        return self._accesses.anchor(me, ending)

    def _describe(
        self,
        me: ThreadActor,
        ending: str,
        stack: list[stacks.Site] | None = None,
        task: str = "",
        *,
        is_preempted: bool = False,
    ) -> None:
        if self._accesses.turns_left <= 0:
            return
        if stack is None:
            stack = self._stack_of(me)
        detail = Detail(
            turn=Turn(me.name, me.steps, ending),
            name=self._name(me),
            task=task,
            pid=Real.getpid(),
            child=me.latest_child,
            stack=stack[:30],
            next=_access(me.site),
            touched=self._accesses.take(me, is_before_a_step=ending in (PAUSED, LOOPED)),
            is_preempted=is_preempted,
            sleeps=ending == WAITS and me.wait.subject is None and me.wait.is_a_sleep,
            polls=_is_an_idle_loop(me),
        )
        log.write(detail)

    def on_switch(self, me: ThreadActor | None, ending: str, chosen: ThreadActor | None) -> None:
        if self._accesses.turns_left > 0:
            super().on_switch(me, ending, chosen)
        if me is not None:
            gives_way = ending == LOOPED and chosen is not None and chosen is not me
            self._describe(me, ending, is_preempted=ending == PAUSED or gives_way)
            self._accesses.end_turn()

    def on_endless(self, verdict: str) -> None:
        if verdict == POLLING and self._skipped > self._request.timeout * 1e6:
            journal.tell(OVERDUE, is_deadlocked=False)

    def on_let_go(self) -> None:
        super().on_let_go()
        journal.tell(IN_CONTROL, holds=False)

    def in_child(self) -> None:
        super().in_child()
        journal.tell(IN_CONTROL, holds=True)

    def on_fork(self, me: ThreadActor) -> None:
        if self._member is None or not self.scheduler.control.is_alone:
            self._describe(me, "forks")
        super().on_fork(me)

    def on_idle(self) -> None:
        """A hang is proven with the explorer out of the way: every thread in its real wait."""
        self.has_kept_control()
        if (
            self.scheduler.roster.polling and self.scheduler.timers.waiting
        ):  # no hang so far, and later sleeps may be long
            return
        if not self._process.is_deadlocked() and not self._follow.is_in_last_turn():
            return
        for actor in self.scheduler.roster.live if self.scheduler.control.is_alone else ():
            self._describe(actor, "is stuck")
        self.scheduler.let_go()

    def _note_stuck_children(self) -> None:
        """A sleeper here may yet free or kill them. Virtual time shows at once whether it does before the deadline."""
        request, member = self._request, self._member
        if member is None or request.real_time or request.real_clock or not member.others_are_deadlocked():
            self._overdue_at = float("inf")
        else:
            self._overdue_at = min(self._overdue_at, self._skipped + request.timeout * 1e6)
