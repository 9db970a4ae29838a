"""One target on one build -> a result."""

from __future__ import annotations

import shlex
import subprocess
import traceback
from collections.abc import Callable
from contextlib import ExitStack, closing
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
    from ..search.job import Job
    from ..search.replay_file import Saved
    from .watch import Ending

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


@dataclass
class Runner:
    config: Config
    options: Options = field(default_factory=Options)
    builds: Builds = field(default_factory=Builds)
    on_schedules: Callable[[int, int], None] = lambda done, budget: None
    on_warning: Callable[[str], None] | None = None  # the diagnosis of a run that stands still, and goes on

    def budget(self, target: Target) -> int | None:
        return self.options.explore or target.declared.explore

    def run(self, target: Target, spec: Spec) -> Result:
        return self._on_build(target, spec, self._explore if self.budget(target) else self._launch)

    def replay(self, target: Target, spec: Spec, saved: Saved, path: str) -> Result:
        from ..search import findings

        def work(target: Target, build: Build, blank: Result) -> Result:
            program = invocation.explored_program(target, build)
            return findings.repeat(saved, path, program, partial(self._launch, target, build, blank))

        return self._on_build(target, spec, work)

    def _on_build(self, target: Target, spec: Spec, work: Callable[[Target, Build, Result], Result]) -> Result:
        blank = Result(target.label, spec.text, Outcome.ERROR, command=self._command(target, spec))
        try:
            build = self.builds.get(spec, for_pytest=is_pytest(target))
            blank = replace(blank, installed=build.installed)
            return self._with_next_step(work(target, build, blank))
        except BuildError as error:
            return replace(blank, message=str(error))
        except KeeperLost:
            return replace(blank, message="The process that keeps the target's tree was sent a signal to end.")
        except Exception:  # our own fault must never pass for a finding, nor cost the other results
            return replace(blank, message=f"The harness failed; please report this.\n{traceback.format_exc()}")

    def _explore(self, target: Target, build: Build, blank: Result) -> Result:
        from ..search import findings
        from ..search.search import Search, Searcher

        options, budget = self.options, self.budget(target) or 1
        search = Search(budget, options.seed, options.explore_in, options.explore_skip, options.lanes, options.strategy)
        program = invocation.explored_program(target, build)
        hash_seed = starting.hash_seed(options.seed)
        waiting: list[object] = []
        launches: list[Result] = []

        def launch(job: Job) -> Result:
            launches.append(result := self._launch(target, build, blank, job))
            return result

        def on_advance(done: int) -> None:
            if not waiting:  # for the replay of a finding
                waiting.append(starting.keep_one_waiting(target, build, hash_seed))
            self.on_schedules(done, budget)

        try:
            found = Searcher(search, hash_seed, program, launch, on_advance).run()
        except KeyboardInterrupt as interrupt:  # its threads wait for the scheduler, so their stacks would mislead
            so_far = replace(blank, message="The search had no finding so far.")
            raise self._interrupted(interrupt, so_far) from None
        finally:
            starting.dismiss(waiting[0] if waiting else None)
        from . import sanitizers

        result = findings.keep(found, target.words, options.timeout, options.background)
        return sanitizers.fail_if_reported(result, launches)

    def _launch(self, target: Target, build: Build, blank: Result, job: Job | None = None) -> Result:
        options = self.options
        timeout = options.timeout or target.declared.timeout or self.config.timeout
        if job and job.is_shrinking:
            timeout = _SHRINK_SECONDS
        with ExitStack() as stack:
            if job:
                started = stack.enter_context(closing(starting.explorer(target, build, job.request.hash_seed)))
                job.begin(started.journal.folder)
                started.gate.write(b"!")
            from . import outcomes, sanitizers  # these load the proof and the causes, which a search need not wait for
            from .watch import Watch

            if not job:
                stdin = None if options.interactive else subprocess.DEVNULL
                started = stack.enter_context(closing(starting.Started(target, build, stdin=stdin, echo=options.echo)))
            tree, journal = started.tree, started.journal
            watch = Watch(
                tree,
                journal,
                (*options.background, *target.declared.background),
                may_ask=lambda: not job or job.has_let_go(journal),
                variables=options.variables,
            )
            stall = self.config.stall if options.stall is None else options.stall
            stall, interrupt = 0 if job or not self.on_warning else stall, None
            try:
                advanced = job.advanced if job else bool
                ending = watch.until_the_end(
                    timeout, self.builds.cancelled, advanced, stall, partial(self._warn, blank)
                )
            except KeyboardInterrupt as caught:
                if job or (so_far := watch.cut_short()) is None:
                    raise
                ending, interrupt = so_far, caught
            finally:
                watch.end_what_the_keeper_cannot_find()
            started.end()
            if tree.start_error:
                raise BuildError(f"{started.argv[0]} cannot be run: {tree.start_error.strerror}")
            journal.catch_up()
            if job:
                job.end(journal)
            result = replace(blank, stdout=tree.stdout.finish(), stderr=tree.stderr.finish())
            result = sanitizers.add_reports(result, journal.folder, tree.target, None if job else options.echo)
            result = outcomes.judge(result, target, ending, journal, tree.target, explored=job is not None)
            result = _without_pytest(result) if is_pytest(target) else result
            if interrupt:
                raise self._interrupted(interrupt, result)
            return result

    def _warn(self, blank: Result, ending: Ending, alert: Alert) -> bool:
        """Whether the look has given a warning."""
        from ..diagnosis import causes, obstacles, standing_still
        from ..reporting import text

        assert self.on_warning and ending.evidence
        evidence = pytest_frames.trim(ending.evidence)
        result = replace(blank, outcome=Outcome.TIMED_OUT, seconds=ending.seconds, evidence=evidence, command="")
        result = replace(result, cause=causes.diagnose(evidence), message=obstacles.explain(evidence))
        if alert.is_early and not standing_still.is_probably_stuck(result, alert.seconds):
            return False
        result = self._with_next_step(result)
        self.on_warning(text.probably_stuck(result) if alert.is_early else text.stalled(result, alert.seconds))
        return True

    def _with_next_step(self, result: Result) -> Result:
        return next_steps.add(result, has_variables=self.options.variables)

    def _interrupted(self, interrupt: KeyboardInterrupt, result: Result) -> Interrupted:
        return Interrupted(interrupt, self._with_next_step(interrupted.mark(result)))

    def _command(self, target: Target, spec: Spec) -> str:
        options = self.options
        words = ["harness", "run"] + (["--build", spec.text] if spec.text != CURRENT else [])
        words += ["--timeout", f"{options.timeout:g}"] if options.timeout else []
        words += [word for name in options.background for word in ("--background", name)]
        words += ["--locals"] if options.variables else []
        words += ["--explore", str(options.explore)] if options.explore else []
        words += ["--seed", str(options.seed)] if options.seed else []
        words += [word for name in options.explore_in for word in ("--explore-in", name)]
        words += [word for name in options.explore_skip for word in ("--explore-skip", name)]
        return shlex.join([*words, *target.words])


def _without_pytest(result: Result) -> Result:
    failures = tuple(replace(one, frames=pytest_frames.without_pytest(one.frames)) for one in result.failures)
    return replace(result, failures=failures, evidence=pytest_frames.trim(result.evidence))
