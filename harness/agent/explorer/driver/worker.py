"""Run schedules in a fork of the fork server, and tell it how each went."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import gc
import os
import random
import sys
import threading
from _thread import start_new_thread
from os import _exit, getpid
from select import select

from ... import wire
from ...cpython import preloaded
from ...frames import stacks
from ...hooks import patching, threads
from ...recording import journal
from ...wire.records import Event, Spawned
from ..core import gaps
from ..core.actors import ThreadActor
from ..core.clock import clock
from ..core.interfaces import Inspector
from ..core.schedule import STUCK, Loops
from ..core.scheduler import controlled
from ..hooks import event_loops
from ..points.scope import Scope
from ..points.tracer import DISPLACED, Tracer
from ..strategies import profile
from ..strategies.mix import Plan
from ..strategies.profile import Profile, Visits
from . import log, outside, preloading, programs
from .auditing import Audit
from .baseline import excuses, name_of
from .log import Begun, ChildDied, Unwinds, Verdict
from .messages import HAS_PROCESSES, Report, Request, Seen
from .modes import Mode
from .processes import invitations
from .processes.invitations import Invitation
from .programs import Program

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, NoReturn

    from .processes.table import Change

_TEARDOWN_SECONDS = 0.5
_FEW_SKIPS = 500  # If the first schedule has no more than these, the others are not thinned.


def _all_objects() -> dict[int, object]:
    """Whoever holds the result keeps them alive, so that no new object gets one of their addresses."""
    gc.unfreeze()
    tracked = gc.get_objects()
    gc.freeze()
    objects = tracked + gc.get_referents(*tracked)
    return dict(zip(map(id, objects), objects))


def _as_a_verdict(error: BaseException) -> str:
    return f"{type(error).__name__} at {stacks.of_traceback(error.__traceback__)[:1]}"


class Worker(Mode):
    def __init__(self, tracer: Tracer, scope: Scope, program: Program, request: Request) -> None:
        """Made in the fork server, which every fork then finds ready."""
        super().__init__(tracer, scope, outside.Process(is_patient=request.patient), request)
        self._program = program
        self._pid = self._reports = self._plans = -1
        self._forked = self._spawned = self._is_hung = False
        self.lists_imports = self.is_warm = False
        self._modules = 0  # that were loaded before the schedule
        self._failure = ""  # of a program that cleans up
        self._handled: set[tuple[int, str]] = set()
        self._audit: Audit | None = None
        self._old_objects: dict[int, object] = {}  # by address: those from before the schedule, if it must tell them
        # Nobody will ask this process for a diagnosis, so it keeps no records for one.
        patching.restore(threading.Thread, "start", "_bootstrap_inner")
        journal.write, journal.open_faults = self._on_event, lambda: None
        threads.record_exception = self._on_exception
        patching.replace(os, "_exit", self._on_exit)

    def serve(self, plan: Plan, known: Profile, outlasted: dict[str, int], reports: int, plans: int) -> NoReturn:
        """With `plans` to read from, go on for as long as each schedule leaves the process clean."""
        self._pid, self._reports, self._plans = getpid(), reports, plans
        self._modules = len(sys.modules)
        self._spawned = False  # a child of the first imports has ended, or there would be no fork server
        random_state = random.getstate() if plans >= 0 else None
        while True:
            log.write(Begun(plan.strategy, plan.loops, outlasted))
            self.wants_trails = plan.profiled
            self._begin(plan, known, outlasted)
            status = programs.execute(self._program.run)
            if random_state is None or status or not self._can_go_on_after(plan):
                programs.shut_down(self._program)
                self._on_exit(status)
            event_loops.report_lost_exceptions()
            self.tracer.suspend()
            controlled.clear()
            wire.send(reports, self._report(alive=True))
            if gc.get_count()[0] > 1000:
                gc.collect()
                self.freeze()
            plan = wire.receive(plans)
            if plan is None:
                if self._program.may_be_repeatable:
                    programs.shut_down(self._program)
                self._program.forget()
                _exit(0)
            random.setstate(random_state)
            self._old_objects = _all_objects() if plan.surveys and self._program.may_be_repeatable else {}

    def freeze(self) -> None:
        """A collection in a fork must not write to all the pages that it has inherited."""
        self._program.before_freezing()
        gc.freeze()

    def _begin(self, plan: Plan, known: Profile, outlasted: dict[str, int]) -> None:
        guide = self._program.guide(plan, self._scope)
        if guide is not None:
            self.inspector = guide.inspector()
            return self.take_control(guide, plan.loops, outlasted, plan.survey_steps)
        self._audit = Audit(plan, self._scope, self._process) if plan.surveys or plan.is_systematic else None
        self.inspector = self._audit or Inspector()
        self.take_control(plan.begin(known), plan.loops, outlasted, plan.survey_steps)
        if self._audit is not None:
            self._audit.begin_process()
        if self._request.processes:
            self._forked, self._schedule = True, (plan, known, outlasted)
            self.meet_processes(plan.begin_for_processes(known))

    def _orders(self) -> object:
        plan, known, outlasted = self._schedule
        return wire.encode(plan), [tuple(visits) for visits in known.all()], outlasted

    def join(self, invitation: Invitation, orders: Any) -> None:
        (plan,), known = wire.decode(orders[0])[0], Profile()
        known.learn(Visits(*visits) for visits in orders[1])
        self._pid, self._schedule, self.wants_trails = invitation.root, (plan, known, orders[2]), plan.profiled
        self.take_control(plan.begin_for_processes(known), plan.loops, orders[2])
        self.meet_processes(plan.begin_for_processes(known), invitation)

    def leave(self) -> None:
        """Of a program that was started afresh, whose interpreter does the rest."""
        super().leave()
        log.write(self._report())

    def _can_go_on_after(self, plan: Plan) -> bool:
        """Only if the schedule has left nothing running in this process."""
        control = self.scheduler.control
        if not control.is_alone or control.has_let_go or self._forked or outside.has_children():
            return False
        return self.has_kept_control() and self._program.start_over(supports_a_claim=plan.is_systematic)

    def warm_up(self, plan: Plan, known: Profile, run: Callable[[], None]) -> None:
        """A schedule of the explorer's own, in the fork server."""
        self.is_warm = True
        self.take_control(plan.begin(known), Loops(), {})
        run()
        self.tracer.suspend()
        controlled.clear()
        clock.let_run()
        wire.encode(self._report())

    def _has_had_strangers(self) -> bool:
        if self._member is not None:
            return self._member.has_had_strangers
        return self._forked or self._spawned or (self.wants_trails and outside.has_had_children())

    def _seen(self) -> Seen:
        scheduler, audit = self.scheduler, self._audit
        overlaps = audit.overlaps if audit else None
        skipped = scheduler.thinning.skipped if scheduler.thinning else 0
        skipped += self._member.thinning.skipped if self._member else 0
        has_let_go = scheduler.control.has_let_go  # A fork after that knows no thread of its own.
        native = self.native if len(scheduler.actors) > 1 else None
        if self.native is not None:
            scheduler.gaps.add(gaps.NATIVE_CODE)
        return Seen(
            threads=len(scheduler.actors) - 1,
            away=scheduler.handover.went_away,
            foreign_threads=len(scheduler.foreign_threads),
            let_go=has_let_go,
            lapsed=self.tracer.lapsed,
            native_threads=audit.native_threads.count() if audit and overlaps and not has_let_go else 0,
            children=self._has_had_strangers(),
            event_loops=any(event_loops.started.values()),
            foreign_loops=event_loops.started[False],
            timing=any(actor.choices for actor in scheduler.choosers),
            heard_outside=scheduler.chooser.heard_outside,
            reads_the_clock=clock.is_read_by_the_program,
            skips_time=bool(scheduler.chooser.idle_ticks or scheduler.timers.delayed),
            narrowed=bool(scheduler.loops.functions),
            thinned=skipped if skipped > _FEW_SKIPS else 0,
            unstepped=native is not None and (not native.library.can_step or native.breakpoints.were_refused),
            sanitized=self.native is None and preloaded.is_there(),
            gaps=frozenset([*scheduler.gaps, *(overlaps.gaps() if overlaps else ())]),
        )

    def _report(self, verdict: str = "", alive: bool = False) -> Report:
        scheduler, scope, audit = self.scheduler, self._scope, self._audit
        overlaps = audit.overlaps if audit else None  # Only a schedule on which a claim rests has these.
        has_seen_all = overlaps is None or (overlaps.has_seen_all and not scheduler.has_thinned)
        survey = self.native.survey if self.native else None
        tables, scope.fresh, old = scope.fresh, [], self._old_objects
        return Report(
            verdict,
            alive,
            self._forked,
            self._seen(),
            findings=scheduler.strategy.findings() if has_seen_all else None,
            sample=profile.sample([*scheduler.actors, *scheduler.choosers]) if self.wants_trails else [],
            outlasted=scheduler.timers.learned,
            tables=tables,
            imported=preloading.standard_modules() if self.lists_imports and len(sys.modules) > self._modules else (),
            in_scope=scope.loaded(),
            sharing=audit.survey.functions() if audit and audit.survey else (),
            shares_old_objects=bool(old and audit and audit.survey and audit.survey.has_conflicts_on(old)),
            survey_steps=survey.count_steps() if survey else 0,
            racy_instructions=survey.racy() if survey else (),
        )

    def _conclude(self, verdict: str, status: int = 0) -> NoReturn:
        """End this process and, with a verdict, the schedule."""
        self.tracer.suspend()
        controlled.clear()
        verdict = self._failure or verdict
        if not self.has_kept_control():
            verdict = DISPLACED
        if verdict:
            log.write(Verdict(verdict))
        try:
            if getpid() == self._pid:
                report = self._report(verdict)
                if self._is_hung and self._program.cleans_up:
                    self._clean_up_after_a_hang()
                wire.send(self._reports, report)
            else:
                log.write(self._report())
                if verdict and os.getsid(self._pid) == os.getsid(0):
                    os.kill(self._pid, _signal.SIGKILL)
        except OSError:  # the program has closed the pipe, or the first process has ended
            pass
        _exit(status)

    def _on_event(self, event: Event) -> None:
        self._spawned |= isinstance(event, Spawned)

    def _on_exit(self, status: int) -> NoReturn:
        if self._pid < 0:
            _exit(status)
        if self._member is not None and not (status and getpid() == self._pid):
            super().leave()
        self._conclude(f"exit status {status}" if status and getpid() == self._pid else "", status)

    def _on_exception(self, error: BaseException | None, *, in_worker: bool = False, task: str = "") -> None:
        if error is None or isinstance(error, SystemExit) or self._pid < 0:
            return
        if in_worker or self.is_another_program:
            return self._on_a_childs_exception(name_of(error))
        if excuses.cover(error, task):
            return
        self._failure = self._failure or _as_a_verdict(error)
        if not self._program.cleans_up:
            self._conclude(self._failure)

    def _on_change(self, change: Change) -> None:
        """An exception may run `finally` blocks on its way up, and those may take from the children what they need."""
        super()._on_change(change)
        error = sys.exc_info()[1] if getpid() == self._pid else None
        if error is not None and (id(error), _as_a_verdict(error)) not in self._handled:
            self._handled.add((id(error), _as_a_verdict(error)))
            log.write(Unwinds(_as_a_verdict(error)))

    def _on_a_childs_exception(self, name: str) -> None:
        log.write(ChildDied(name))
        if self._member is not None and name == self._schedule[0].ends_at and not self._program.cleans_up:
            self._conclude(name)

    def on_fork(self, me: ThreadActor) -> None:
        super().on_fork(me)
        self._forked = True
        if invitations.withdraw():
            journal.tell(HAS_PROCESSES)

    def in_child(self) -> None:
        super().in_child()
        for descriptor in (self._reports, self._plans):  # or the fork server would miss the first process's crash
            if descriptor >= 0:
                os.close(descriptor)
        self._reports = self._plans = -1
        if self._audit is not None:
            self._audit.begin_process()

    def on_idle(self) -> None:
        if not self._process.is_patient and self._process.is_deadlocked():
            self._give_up(STUCK)

    def on_endless(self, verdict: str) -> None:
        if not self._process.is_patient:
            self._give_up(verdict)

    def _give_up(self, verdict: str) -> NoReturn:
        self._is_hung = True
        self._conclude(verdict)

    def _clean_up_after_a_hang(self) -> None:
        """On a new thread and for a limited time, because a teardown may need a lock that is stuck."""
        clock.let_run()
        done, say_done = os.pipe()

        def clean_up() -> None:
            self._program.forget()
            os.close(say_done)

        start_new_thread(clean_up, ())
        select([done], [], [], _TEARDOWN_SECONDS)
