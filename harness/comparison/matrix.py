"""Check that scenarios and buggy builds cover each other."""

from __future__ import annotations

from collections.abc import Sequence

from ..kit.outcome import Outcome
from ..model.results import FINDINGS, Matrix, Result
from ..model.targets import Target
from .verdicts import shows


def judge(targets: Sequence[Target], fixed: str, buggy: Sequence[str], results: Sequence[Result]) -> Matrix:
    cells: dict[tuple[str, str], list[Result]] = {}
    for result in results:
        cells.setdefault((result.target, result.build), []).append(result)

    def finds(target: Target, build: str) -> bool:
        return any(result.outcome in FINDINGS for result in cells[target.label, build])

    def catches(target: Target, build: str) -> bool:
        """A deadline that passes may be only a slow machine, so it counts only where it is the symptom."""
        runs, symptom = cells[target.label, build], target.declared.symptom
        return any(shows(run, symptom if run.outcome is Outcome.TIMED_OUT else None) for run in runs)

    problems = []
    for target in targets:
        declared = target.declared
        for build in (fixed, *buggy):
            runs = cells[target.label, build]
            expected = any(build == pair[0] for pair in declared.pairs)
            if finds(target, build) and build in (fixed, *declared.passes_on):
                problems.append(f"{target.label} must pass on {build}, but does not.")
            elif expected and not any(shows(run, declared.symptom) or run.outcome is Outcome.SKIPPED for run in runs):
                problems.append(f"{target.label} gave {runs[0].outcome} on {build}, which it claims to catch.")
    # A scenario that fails on the fixed build too catches nothing.
    sound = [target for target in targets if all(run.outcome is Outcome.PASSED for run in cells[target.label, fixed])]
    problems += [f"No scenario catches {build}." for build in buggy if not any(catches(one, build) for one in sound)]
    return Matrix((fixed, *buggy), tuple(problems))
