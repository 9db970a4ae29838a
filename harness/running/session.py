"""Many runs: which to make for a command, and making them side by side."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from ..builds import spec as specs
from ..comparison import verdicts
from ..discovery.pairing import Pair, own_build
from ..kit.outcome import Outcome
from ..model.results import Report, Result
from ..model.targets import Target
from .interruption import Interrupted
from .runner import Runner

if TYPE_CHECKING:
    from ..search.replay_file import Saved


def working_folder() -> str | None:
    """None if it has been deleted."""
    try:
        return os.getcwd()
    except FileNotFoundError:
        return None


@dataclass
class Session:
    runner: Runner
    runs: int | None = None  # overrides what scenarios declare
    workers: int = 1
    on_planned: Callable[[int], None] = lambda count: None
    on_result: Callable[[Result], None] = lambda result: None
    results: list[Result] = field(default_factory=list)  # so far, for a session that is interrupted
    unfinished: list[Result] = field(default_factory=list)  # of the runs that were under way then

    def execute(self, jobs: Sequence[tuple[Target, str | specs.Spec]]) -> list[tuple[int, ...]]:
        """Run each target on its build as often as asked. Return, for each, its positions in `results`."""
        parsed = [specs.parse(build, self.runner.config) if isinstance(build, str) else build for _, build in jobs]
        counts = [self.runs or target.declared.runs for target, _ in jobs]
        runs = [(job[0], spec, i) for job, spec, n in zip(jobs, parsed, counts, strict=True) for i in range(n)]
        self.on_planned(len(runs))
        first = len(self.results)
        self.results[first:] = self._run_all(runs)
        positions = iter(range(first, len(self.results)))
        return [tuple(next(positions) for _ in range(count)) for count in counts]

    def _run_all(self, runs: list[tuple[Target, specs.Spec, int]]) -> list[Result]:
        # A search can use all the workers by itself.
        searches = all(self.runner.budget(target) for target, _, _ in runs)

        def run(job: tuple[Target, specs.Spec, int]) -> Result:
            target, spec, repetition = job
            options, lanes = self.runner.options, range(self.workers if searches else 1)
            if self.runner.budget(target):
                options = replace(options, seed=options.seed + repetition, lanes=lanes)
            if working_folder():
                try:
                    result = replace(self.runner, options=options).run(target, spec)
                except Interrupted as interrupt:
                    self.unfinished.append(interrupt.result)
                    raise
            else:
                message = "The working folder was deleted before this run. Start from a folder that the target keeps."
                result = Result(target.label, spec.text, Outcome.ERROR, message=message)
            self.results.append(result)
            self.on_result(result)
            return result

        if self.workers == 1 or len(runs) == 1 or searches:
            return list(map(run, runs))
        from concurrent.futures import ThreadPoolExecutor

        pool = ThreadPoolExecutor(self.workers)
        try:
            return list(pool.map(run, runs))
        except BaseException:
            self.runner.builds.cancelled.set()
            raise
        finally:
            pool.shutdown(cancel_futures=True)

    def run(self, targets: Sequence[Target], builds: Sequence[str]) -> Report:
        self.execute([(target, build) for target in targets for build in builds or [own_build(target)]])
        return Report(tuple(self.results))

    def replay(self, target: Target, spec: specs.Spec, saved: Saved, path: str) -> Report:
        self.on_planned(self.runs or 1)
        for _ in range(self.runs or 1):
            self.results.append(self.runner.replay(target, spec, saved, path))
            self.on_result(self.results[-1])
        return Report(tuple(self.results))

    def compare(self, pairs: Sequence[Pair]) -> Report:
        # Pairs that share a target and a fixed build share its runs.
        jobs = {
            (target.label, side, build): (target, build)
            for target, *builds in pairs
            for side, build in enumerate(builds)
        }
        positions = dict(zip(jobs, self.execute(list(jobs.values())), strict=True))
        comparisons = []
        for target, buggy, fixed in pairs:
            sides = positions[target.label, 0, buggy], positions[target.label, 1, fixed]
            comparisons.append(
                verdicts.compare(target.label, buggy, fixed, target.declared.symptom, self.results, *sides)
            )
        return Report(tuple(self.results), tuple(comparisons))

    def matrix(self, targets: Sequence[Target], fixed: str, buggy: Sequence[str]) -> Report:
        from ..comparison import matrix

        self.run(targets, [fixed, *buggy])
        return Report(tuple(self.results), matrix=matrix.judge(targets, fixed, buggy, self.results))
