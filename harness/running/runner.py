"""One target on one build -> a result."""

from __future__ import annotations

import shlex
import subprocess
import traceback
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from ..builds.build import Build, Builds
from ..builds.spec import CURRENT, Spec
from ..config import Config
from ..diagnosis import interrupted, next_steps, pytest_frames
from ..kit.outcome import Outcome
from ..launching.launch import Echo, KeeperLost
from ..model.errors import BuildError
from ..model.results import Result
from ..model.targets import Target, is_pytest
from . import invocation, starting
from .interruption import Interrupted

if TYPE_CHECKING:
    from ..inspection.standstill import Alert
    from ..model.evidence import Evidence
    from ..search.job import Job, Launch
    from ..search.replay_file import Saved
    from .suite_server import SuiteServer
    from .watch import Watch

_SHRINK_SECONDS = 60.0  # shrinking limits itself; this is the backstop


@dataclass(frozen=True)
class Options:
    """What the user asked for. It overrides what a scenario declares."""

    timeout: float | None = None
    background: tuple[str, ...] = ()
    interactive: bool = False  # pass standard input on
    echo: tuple[Echo, Echo] | None = None
    explore: int | None = None
    seed: int = 0
    explore_in: tuple[str, ...] = ()
    explore_skip: tuple[str, ...] = ()
    lanes: range = range(1)
    strategy: str = ""
    stall: float | None = None
    variables: bool = False
    native: bool = False  # follow native threads too
    time_budget: float | None = None  # the seconds for each search
    max_delay: float | None = None  # in seconds
    is_unmarked: bool = False  # the target is a test that was not written for a search
    has_passed: bool = False  # that test, in a plain run
    suite: SuiteServer | None = None  # that has collected the target, if that is a test


@dataclass
class Runner:
    config: Config
    options: Options = field(default_factory=Options)
    builds: Builds = field(default_factory=Builds)
    on_schedules: Callable[[int, int], None] = lambda done, budget: None
    on_warning: Callable[[str], None] | None = None  # the diagnosis of a run that stands still, and goes on

    def budget(self, target: Target) -> int | None:
        return self.options.explore or target.declared.explore

    def is_native(self, target: Target) -> bool:
        return self.options.native or target.declared.native

    def run(self, target: Target, spec: Spec) -> Result:
        return self._on_build(target, spec, self._explore if self.budget(target) else self._run_once)

    def replay(self, target: Target, spec: Spec, saved: Saved, path: str) -> Result:
        from ..search import findings

        def work(target: Target, build: Build, blank: Result) -> Result:
            program = invocation.explored_program(target, build)
            return findings.repeat(saved, path, program, partial(self._run_job, target, build, blank))

        return self._on_build(target, spec, work)

    def launcher(self, target: Target, spec: Spec) -> tuple[object, Launch]:
        """The target as the explorer's program, and a function that gives an explorer a job on it."""
        build = self._build(target, spec)
        blank = Result(target.label, spec.text, Outcome.ERROR, installed=build.installed)
        return invocation.explored_program(target, build), partial(self._run_job, target, build, blank)

    def _build(self, target: Target, spec: Spec) -> Build:
        return self.builds.get(spec, for_pytest=is_pytest(target), native=self.is_native(target))

    def _on_build(self, target: Target, spec: Spec, work: Callable[[Target, Build, Result], Result]) -> Result:
        blank = Result(target.label, spec.text, Outcome.ERROR, command=self._command(target, spec))
        try:
            build = self._build(target, spec)
            blank = replace(blank, installed=build.installed)
            with_native = "" if build.native else self._command(target, spec, native=True)
            return self._with_next_step(work(target, build, blank), with_native)
        except BuildError as error:
            return replace(blank, message=str(error))
        except KeeperLost:
            return replace(blank, message="The process that keeps the target's tree was sent a signal to end.")
        except Exception:  # our own fault must never pass for a finding, nor cost the other results
            return replace(blank, message=f"The harness failed; please report this.\n{traceback.format_exc()}")

    def _explore(self, target: Target, build: Build, blank: Result) -> Result:
        from ..agent.explorer.core import gaps
        from ..search import findings, triage
        from ..search.search import Round, Search, Searcher

        options, budget = self.options, self.budget(target) or 1
        search = Search(budget, options.seed, options.explore_in, options.explore_skip, options.lanes, options.strategy)
        max_delay = None if options.max_delay is None else round(options.max_delay * 1e6)
        program = invocation.explored_program(target, build)
        hash_seed = starting.hash_seed(options.seed)
        waiting: list[object] = []
        launches: list[Result] = []

        def launch(job: Job) -> Result:
            launches.append(result := self._run_job(target, build, blank, job))
            return result

        def on_advance(done: int) -> None:
            if not waiting and not options.suite:  # for the replay of a finding, which few tests of a suite have
                waiting.append(starting.keep_one_waiting(target, build, hash_seed))
            self.on_schedules(done, budget)

        searcher = Searcher(replace(search, seconds=options.time_budget), hash_seed, program, launch, on_advance)
        try:
            if options.is_unmarked:
                found = triage.run(searcher, max_delay, has_passed=options.has_passed)
            else:
                found = searcher.run(Round() if max_delay is None else Round(max_delay))
        except KeyboardInterrupt as interrupt:  # its threads wait for the scheduler, so their stacks would mislead
            raise self._interrupted(interrupt, searcher.so_far(blank)) from None
        finally:
            starting.dismiss(waiting[0] if waiting else None)
        from . import sanitizers

        result = findings.keep(found, target.words, options.timeout, options.background, native=bool(build.native))
        if not build.native and result.exploration and gaps.NATIVE_THREAD in result.exploration.untried:
            command = self._command(target, build.spec, native=True)
            result = replace(result, next_step=f"Native threads ran unscheduled. Search their schedules too: {command}")
        return sanitizers.fail_if_reported(result, launches)

    def _run_once(self, target: Target, build: Build, blank: Result) -> Result:
        from . import outcomes  # it loads the proof, which must be ready when the target starts

        options = self.options
        stdin = None if options.interactive else subprocess.DEVNULL
        stall = self.config.stall if options.stall is None else options.stall
        interrupt = None
        with closing(starting.Started(target, build, stdin=stdin, echo=options.echo)) as started:
            with closing(self._watch(target, started, may_ask=lambda: True)) as watch:
                try:
                    ending = watch.until_the_end(
                        self._timeout(target), stall=stall if self.on_warning else 0, warn=partial(self._warn, blank)
                    )
                except KeyboardInterrupt as caught:
                    if (so_far := watch.cut_short()) is None:
                        raise
                    ending, interrupt = so_far, caught
            result = started.finish(blank, options.echo)
            result = outcomes.judge(result, target, ending, started.journal, started.tree.target)
        if interrupt:
            raise self._interrupted(interrupt, result)
        return result

    def _run_job(self, target: Target, build: Build, blank: Result, job: Job) -> Result:
        """A job is a part of a search, or a replay."""
        timeout = _SHRINK_SECONDS if job.is_shrinking else self._timeout(target)
        kept = self.options.suite and self.options.suite.explorer_for(target, build, job)
        with closing(kept or starting.explorer(target, build, job.request.hash_seed)) as started:
            journal = started.journal
            job.begin(journal.folder, timeout)
            started.gate.write(b"!")
            if self.options.suite and job.limits_itself:
                self.options.suite.wait(timeout)
                result = started.finish(blank)
                job.end(journal)
                return result
            from ..search.job import OutOfTime, Overdue
            from . import outcomes  # it loads the proof and the causes, which the explorer need not wait for

            watch = self._watch(target, started, may_ask=partial(job.has_let_go, journal))
            with closing(watch), suppress(OutOfTime):
                ending = watch.until_the_end(
                    timeout,
                    advanced=job.advanced,
                    is_overdue=lambda: job.overdue(journal) is not Overdue.NO,
                    is_stuck_for_good=lambda seconds, look: (
                        job.overdue(journal) is Overdue.DEADLOCKED or _has_a_lasting_cause(blank, seconds, look())
                    ),
                )
            result = started.finish(blank)
            job.end(journal)
            if job.is_cut_off:
                return result
            result = outcomes.judge(result, target, ending, journal, started.tree.target, explored=True)
            if job.request.processes:
                result = outcomes.led_by_a_childs_exception(result, journal, started.tree.target)
        if ending.is_early and result.outcome is Outcome.TIMED_OUT:
            note = f"The deadline of {timeout:g} s passed in virtual time, so the run was ended early."
            return replace(result, message=f"{result.message} {note}")
        return result

    def _timeout(self, target: Target) -> float:
        return self.options.timeout or target.declared.timeout or self.config.timeout

    def _watch(self, target: Target, started: starting.Started, may_ask: Callable[[], bool]) -> Watch:
        from .watch import Watch

        background = (*self.options.background, *target.declared.background)
        cancelled, variables = self.builds.cancelled, self.options.variables
        return Watch(started.tree, started.journal, background, cancelled, may_ask=may_ask, variables=variables)

    def _warn(self, blank: Result, seconds: float, evidence: Evidence, alert: Alert) -> bool:
        """Whether the look has given a warning."""
        from . import stuck

        result = stuck.judge(replace(blank, seconds=seconds, command=""), pytest_frames.trim(evidence))
        warning = stuck.warning(self._with_next_step(result), alert)
        if warning and self.on_warning:
            self.on_warning(warning)
        return bool(warning)

    def _with_next_step(self, result: Result, with_native: str = "") -> Result:
        return next_steps.add(result, has_variables=self.options.variables, with_native=with_native)

    def _interrupted(self, interrupt: KeyboardInterrupt, result: Result) -> Interrupted:
        return Interrupted(interrupt, self._with_next_step(interrupted.mark(result)))

    def _command(self, target: Target, spec: Spec, *, native: bool = False) -> str:
        options = self.options
        words = ["harness", "run"] + (["--build", spec.text] if spec.text != CURRENT else [])
        words += ["--timeout", f"{options.timeout:g}"] if options.timeout else []
        words += [word for name in options.background for word in ("--background", name)]
        words += ["--locals"] if options.variables else []
        words += ["--native"] if options.native or native else []
        words += ["--explore", str(options.explore)] if options.explore else []
        words += ["--budget", f"{options.time_budget:g}"] if options.time_budget else []
        words += ["--max-delay", f"{options.max_delay:g}"] if options.max_delay is not None else []
        words += ["--seed", str(options.seed)] if options.seed else []
        words += [word for name in options.explore_in for word in ("--explore-in", name)]
        words += [word for name in options.explore_skip for word in ("--explore-skip", name)]
        return shlex.join([*words, *target.words])


def _has_a_lasting_cause(blank: Result, seconds: float, evidence: Evidence) -> bool:
    from ..diagnosis import standing_still
    from . import stuck

    result = stuck.judge(replace(blank, seconds=seconds), pytest_frames.trim(evidence))
    return standing_still.stands_still(result) and standing_still.is_probably_stuck(result, 0)
