"""Check that scenarios and buggy builds cover each other."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

from ..kit.outcome import Outcome
from ..model.results import FINDINGS, Matrix, Result
from ..model.targets import Target
from .verdicts import shows


def judge(targets: Sequence[Target], fixed: str, buggy: Sequence[str], results: Sequence[Result]) -> Matrix:
    cells: dict[tuple[str, str], list[Result]] = {}
    for result in results:
        cells.setdefault((result.target, result.build), []).append(result)
    problems = []
    for target, build in product(targets, (fixed, *buggy)):
        if problem := _broken_promise(target, build, fixed, cells[target.label, build]):
            problems.append(problem)
    # A scenario that fails on the fixed build too catches nothing.
    sound = [target for target in targets if all(run.outcome is Outcome.PASSED for run in cells[target.label, fixed])]
    for build in buggy:
        if not any(_catches(target, cells[target.label, build]) for target in sound):
            problems.append(f"No scenario catches {build}.")
    return Matrix((fixed, *buggy), tuple(problems))


def _broken_promise(target: Target, build: str, fixed: str, runs: Sequence[Result]) -> str:
    declared = target.declared
    if build in (fixed, *declared.passes_on) and any(run.outcome in FINDINGS for run in runs):
        return f"{target.label} must pass on {build}, but does not."
    expected = any(build == pair[0] for pair in declared.pairs)
    if expected and not any(shows(run, declared.symptom) or run.outcome is Outcome.SKIPPED for run in runs):
        return f"{target.label} gave {runs[0].outcome} on {build}, which it claims to catch."
    return ""


def _catches(target: Target, runs: Sequence[Result]) -> bool:
    """A deadline that passes may be only a slow machine, so it counts only where it is the symptom."""
    return any(shows(run, target.declared.symptom if run.outcome is Outcome.TIMED_OUT else None) for run in runs)
