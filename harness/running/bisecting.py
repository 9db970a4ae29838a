"""`harness bisect`: run a target on the builds between two ends, until the one that changed it is found."""

from __future__ import annotations

from ..builds import lineage
from ..builds.spec import Spec
from ..comparison import bisection
from ..comparison.verdicts import searched_too_little, shows
from ..kit.outcome import Outcome
from ..model.results import FINDINGS, Bisection, Report, Result, Verdict
from ..model.targets import Target
from .session import Session


def _kind(result: Result) -> tuple[Outcome, str]:
    """The outcome and the type of exception: a build that lacks a function which the test calls fails too."""
    if shows(result, Outcome.HUNG):
        return Outcome.HUNG, ""
    kinds = (one.kind for one in result.failures if one.outcome == result.outcome == Outcome.FAILED)
    return result.outcome, next(kinds, "")


def _summary(line: lineage.Lineage, candidates: list[Spec], change: str, on_buggy: list[Result]) -> str:
    names = [f"{build.text} ({about})" if (about := line.describe(build)) else build.text for build in candidates]
    if len(names) == 1:
        summary = f"{names[0]} {change} it."
    else:
        summary = f"One of these {change} it; builds that could not be judged hide which: {', '.join(names)}."
    if any(result.outcome not in FINDINGS for result in on_buggy):
        summary += " The bug strikes only sometimes, so a clean step may have been luck; more --runs make that rarer."
    return summary


def bisect(session: Session, target: Target, buggy: Spec, fixed: Spec) -> Report:
    line = lineage.between(buggy, fixed, session.runner.builds.cancelled)
    (ends,) = session.compare([(target, buggy.text, fixed.text)]).comparisons
    if ends.verdict is not Verdict.FIXED:
        return Report(tuple(session.results), (ends,))
    # Another kind of finding in between is another bug, and says nothing about this one.
    seen = [session.results[index] for index in ends.buggy_results]
    symptoms = {_kind(result) for result in seen if shows(result, target.declared.symptom)}
    skipped: list[str] = []

    def is_changed(point: int) -> bool | None:
        build = line.builds[point]
        runs = [session.results[index] for index in session.execute([(target, build)])[0]]
        if any(_kind(run) in symptoms for run in runs):
            return not line.buggy_is_older
        if any(run.outcome is not Outcome.PASSED or searched_too_little(run, seen) for run in runs):
            skipped.append(build.text)
            return None
        return line.buggy_is_older

    candidates = [line.builds[point] for point in bisection.search(line.parents, is_changed)]
    change = "fixed" if line.buggy_is_older else "broke"
    summary = _summary(line, candidates, change, seen)
    first = candidates[0].text if len(candidates) == 1 else None
    found = Bisection(change, first, tuple(build.text for build in candidates), tuple(skipped), summary)
    return Report(tuple(session.results), (ends,), bisection=found)
