"""Run schedules in a fork of the fork server, and tell it how each went."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import gc
import os
import random
import threading
from os import _exit, getpid

from ... import wire
from ...frames import stacks
from ...hooks import patching, threads
from ...recording import journal
from ...wire.records import Event, Spawned
from ..core import gaps
from ..core.actors import ThreadActor
from ..core.clock import clock
from ..core.operations import Site
from ..core.schedule import STUCK, Loops
from ..core.scheduler import controlled
from ..hooks import event_loops
from ..points.overlaps import Overlaps
from ..points.scope import Scope
from ..points.sharing import Survey
from ..points.tracer import DISPLACED, Tracer
from ..strategies import profile
from ..strategies.mix import Plan
from ..strategies.profile import Profile
from . import log, outside, preloading, programs
from .log import Begun, Verdict
from .messages import Report, Seen
from .modes import Mode
from .native_threads import NativeThreads
from .programs import Program

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable, NoReturn


class Worker(Mode):
    def __init__(self, tracer: Tracer, scope: Scope, program: Program, *, patient: bool) -> None:
        """Made in the fork server, which every fork then finds ready."""
        super().__init__(tracer, scope)
        self._program, self.patient = program, patient
        self.most_idle_ticks = self.most_idle_ticks if patient else 2000
        self._pid = self._reports = self._plans = -1
        self._forked = self._spawned = False
        self.lists_imports = False
        self._survey: Survey | None = None
        self._overlaps: Overlaps | None = None
        self._native_threads = NativeThreads(self)
        # Nobody will ask this process for a diagnosis, so it keeps no records for one.
        patching.restore(threading.Thread, "start", "_bootstrap_inner")
        journal.write, journal.open_faults = self._on_event, lambda: None
        threads.record_exception = self._on_exception
        patching.replace(os, "_exit", self._on_exit)

    def serve(self, plan: Plan, known: Profile, outlasted: dict[str, int], reports: int, plans: int) -> NoReturn:
        """With `plans` to read from, go on for as long as each schedule leaves the process clean."""
        self._pid, self._reports, self._plans = getpid(), reports, plans
        self._spawned = False  # a child of the first imports has ended, or there would be no fork server
        random_state = random.getstate() if plans >= 0 else None
        while True:
            self.wants_trails = plan.profiled
            log.write(Begun(plan.strategy, plan.loops, outlasted))
            self.sees_objects = plan.surveys or plan.is_systematic
            self.take_control(plan.begin(known), plan.loops, outlasted)
            self._native_threads = NativeThreads(self)
            self._survey = Survey(self.footprints) if plan.surveys and self.footprints else None
            self._overlaps = Overlaps(self.footprints) if plan.is_systematic and self.footprints else None
            status = programs.execute(self._program.run)
            clean = self.scheduler.alone and not (self.scheduler.free or self._forked or outside.has_children())
            if random_state is None or status or not clean or not self.has_kept_control():
                programs.shut_down(self._program)
                self._on_exit(status)
            event_loops.report_lost_exceptions()
            self.tracer.suspend()
            controlled.clear()
            wire.send(reports, self._report(alive=True))
            if gc.get_count()[0] > 1000:
                gc.collect()
                gc.freeze()
            plan = wire.receive(plans) or _exit(0)
            random.setstate(random_state)

    def warm_up(self, plan: Plan, known: Profile, run: Callable[[], None]) -> None:
        """A schedule of the explorer's own, in the fork server."""
        self.take_control(plan.begin(known), Loops(), {})
        run()
        self.tracer.suspend()
        controlled.clear()
        clock.let_run()
        wire.encode(self._report())

    def _report(self, verdict: str = "", alive: bool = False) -> Report:
        scheduler, scope = self.scheduler, self._scope
        sample = profile.sample([*scheduler.actors, *scheduler.choosers]) if self.wants_trails else []
        seen = Seen(
            threads=len(scheduler.actors) - 1,
            away=scheduler.went_away,
            strangers=len(scheduler.strangers),
            let_go=scheduler.free,
            lapsed=self.tracer.lapsed,
            native_threads=self._native_threads.count(scheduler) if self._overlaps is not None else 0,
            children=self._forked or self._spawned or (self.wants_trails and outside.has_had_children()),
            event_loops=any(event_loops.started.values()),
            foreign_loops=event_loops.started[False],
            timing=any(actor.choices for actor in scheduler.choosers),
            heard_outside=scheduler.heard_outside,
            reads_the_clock=clock.is_read_by_the_program,
            gaps=frozenset([*scheduler.gaps, *(self._overlaps.gaps() if self._overlaps else ())]),
        )
        findings, outlasted = scheduler.strategy.findings(), scheduler.timers.learned
        if self._overlaps is not None and not self._overlaps.has_seen_all:
            findings = None
        tables, scope.fresh = scope.fresh, []
        imported = preloading.standard_modules() if self.lists_imports else ()
        known = findings, sample, outlasted, tables, imported, scope.loaded()
        return Report(verdict, alive, self._forked, seen, *known, self._survey.functions() if self._survey else ())

    def _conclude(self, verdict: str, status: int = 0) -> NoReturn:
        """End this process and, with a verdict, the schedule."""
        self.tracer.suspend()
        controlled.clear()
        if not self.has_kept_control():
            verdict = DISPLACED
        if verdict:
            log.write(Verdict(verdict))
        try:
            if getpid() == self._pid:
                wire.send(self._reports, self._report(verdict))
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
        self._conclude(f"exit status {status}" if status and getpid() == self._pid else "", status)

    def _on_exception(self, error: BaseException | None, *, in_worker: bool = False, task: str = "") -> None:
        if error is not None and not isinstance(error, SystemExit) and not in_worker and self._pid >= 0:
            self._conclude(f"{type(error).__name__} at {stacks.of_traceback(error.__traceback__)[:1]}")

    def look(self, me: ThreadActor, site: Site | None, subject: int) -> None:
        is_wanted = me.surprises is not None  # by the strategy
        if is_wanted:
            super().look(me, site, subject)
        if site is not None and self._overlaps is not None:
            self._overlaps.look(me, site, subject, is_found=is_wanted)
        if site is not None and self._survey is not None:
            self._survey.look(me, site, subject)

    def on_start(self, actor: ThreadActor) -> None:
        super().on_start(actor)
        if self._overlaps is not None:
            self._overlaps.note_start(actor, self.scheduler.running)
            if self._overlaps.may_meet_a_start and not self._scope.has_insides:
                self.scheduler.gaps.add(gaps.INSIDES)
            if outside.has_an_alarm():
                self.scheduler.gaps.add(gaps.SIGNAL)

    def on_end(self) -> None:
        if self._overlaps is not None:
            self._native_threads.on_end()

    def on_going_on_alone(self) -> None:
        if self._overlaps is not None and self.wants_trails:  # it takes a moment, so only some schedules do it
            self._native_threads.on_going_on_alone(self.scheduler)
            self._overlaps.look_for_garbage()

    def on_fork(self, me: ThreadActor) -> None:
        self._forked = True

    def in_child(self) -> None:
        for descriptor in (self._reports, self._plans):  # or the fork server would miss the first process's crash
            if descriptor >= 0:
                os.close(descriptor)
        self._reports = self._plans = -1
        self._native_threads = NativeThreads(self)

    def on_idle(self) -> None:
        if not self.patient and self.is_deadlocked():
            self._conclude(STUCK)

    def on_endless(self, verdict: str) -> None:
        if not self.patient:
            self._conclude(verdict)
