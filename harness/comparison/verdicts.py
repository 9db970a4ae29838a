"""Buggy runs against fixed runs -> a verdict."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..agent.explorer.core import gaps
from ..diagnosis.standing_still import stands_still
from ..kit.outcome import Outcome
from ..model.results import FINDINGS, Comparison, Rate, Result, Verdict
from . import lost_modules, statistics

_MARGIN = 3  # A bug that came once in so many schedules is missed by 5 in 100 searches of three times as many.


def shows(result: Result, symptom: Outcome | None) -> bool:
    """A hang shows without a proof too, if the run stood still at its deadline."""
    if symptom is Outcome.HUNG and result.outcome is Outcome.TIMED_OUT:
        return stands_still(result)
    return result.outcome is symptom if symptom else result.outcome in FINDINGS


def judge(buggy: Sequence[Result], fixed: Sequence[Result], symptom: Outcome | None) -> tuple[Verdict, str]:
    """The verdict, and a sentence on what it means. A compiler's message may follow on further lines."""
    if verdict := _not_comparable(buggy, fixed):
        return verdict
    found = [result.outcome for result in buggy if result.outcome in FINDINGS]
    if any(result.outcome in FINDINGS for result in fixed):
        if found:
            return Verdict.STILL_BROKEN, "The fixed build has a finding too."
        return Verdict.REGRESSED, "Only the fixed build has a finding. Are the two builds the right way round?"
    if not found:
        return Verdict.NOT_REPRODUCED, "It passes on the buggy build too, so it does not catch the bug."
    if not any(shows(result, symptom) for result in buggy):
        return Verdict.WRONG_SYMPTOM, f"The buggy build gave {found[0]}, but the declared symptom is {symptom}."
    for result in fixed:
        if name := _untested(buggy, result) or _skipped_subtest(buggy, result):
            fate = "was skipped or failed as expected" if name in result.skipped_tests else "did not run"
            return Verdict.INCONCLUSIVE, f"On the fixed build, {name} {fate}."
        if reason := searched_too_little(result, buggy):
            return Verdict.INCONCLUSIVE, f"On the fixed build, {reason}. Give a larger --budget."
    return Verdict.FIXED, ""


def searched_too_little(clean: Result, buggy: Sequence[Result]) -> str:
    """Why a search that ran out of time does not clear its build of the bug that these runs show, if it does not."""
    search = clean.exploration
    if search is None or not search.out_of_time:
        return ""
    if gaps.UNFINISHED in search.untried:
        return "the time budget ended in a schedule that may be stuck"
    needed = [one.exploration.schedules for one in buggy if one.exploration and one.outcome in FINDINGS]
    enough = _MARGIN * max(needed, default=0)
    if search.schedules >= enough:
        return ""
    return (
        f"the time budget ended the search at schedule {search.schedules:,}. The buggy build's finding came at "
        f"schedule {max(needed):,}, so it should reach {enough:,}"
    )


def _not_comparable(buggy: Sequence[Result], fixed: Sequence[Result]) -> tuple[Verdict, str] | None:
    if lost := lost_modules.explain(fixed[0], buggy[0]) or lost_modules.explain(buggy[0], fixed[0]):
        return Verdict.ERROR, lost
    for outcome, verdict in ((Outcome.ERROR, Verdict.ERROR), (Outcome.SKIPPED, Verdict.INCONCLUSIVE)):
        for result in (*buggy, *fixed):
            if result.outcome is outcome:
                return verdict, f"On {result.build}: {result.message.partition(chr(10))[0]}"
    return None


def _untested(buggy: Sequence[Result], fixed: Result) -> str:
    """A test or a subtest that has shown the bug, and that this run on the fixed build has not passed."""
    # Under unittest, a class or a module fails as a whole if its set-up does.
    passed = {name.rsplit(".", up)[0] for name in fixed.passed_tests for up in range(3)}
    for name in (name for result in buggy for name in result.failed_tests):
        # An old stored result and a build without an agent do not list their tests.
        if name not in passed and (passed or name in fixed.skipped_tests):
            return name
    return ""


def _skipped_subtest(buggy: Sequence[Result], fixed: Result) -> str:
    """A subtest that hangs or crashes is never reported, so any that the buggy build has not ended may be the one."""
    of_failed_tests = tuple({f"{name} " for result in buggy for name in result.failed_tests})
    ended = {name for result in buggy for name in (*result.passed_tests, *result.skipped_tests)}
    return next((name for name in fixed.skipped_tests if name.startswith(of_failed_tests) and name not in ended), "")


def compare(
    target: str,
    buggy: str,
    fixed: str,
    symptom: Outcome | None,
    results: Sequence[Result],
    buggy_positions: Sequence[int],
    fixed_positions: Sequence[int],
) -> Comparison:
    on_buggy, on_fixed = [results[i] for i in buggy_positions], [results[i] for i in fixed_positions]
    verdict, explanation = judge(on_buggy, on_fixed, symptom)
    if verdict is Verdict.FIXED:
        explanation = _extent_of_search("fixed", on_fixed[0], on_buggy, symptom)
    elif verdict is Verdict.NOT_REPRODUCED:
        explanation = _extent_of_search("buggy", on_buggy[0], on_buggy, symptom) or explanation
    comparison = Comparison(
        target, buggy, fixed, verdict, explanation, symptom, (*buggy_positions,), (*fixed_positions,)
    )
    if verdict in (Verdict.ERROR, Verdict.INCONCLUSIVE):
        return comparison
    counted = symptom if verdict is Verdict.FIXED else None
    buggy_rate = statistics.rate(sum(shows(result, counted) for result in on_buggy), len(on_buggy))
    fixed_rate = statistics.rate(sum(shows(result, None) for result in on_fixed), len(on_fixed))
    p_value = statistics.fisher(buggy_rate.failures, buggy_rate.runs, fixed_rate.failures, fixed_rate.runs)
    comparison = replace(comparison, buggy_rate=buggy_rate, fixed_rate=fixed_rate, p_value=p_value)
    return _weighed(comparison, buggy_rate, fixed_rate, p_value) if buggy_rate.runs > 1 else comparison


def _extent_of_search(side: str, clean: Result, on_buggy: Sequence[Result], symptom: Outcome | None) -> str:
    """Nothing if the run that passed was no search."""
    if clean.exploration is None:
        return ""
    found = [one.exploration.schedules for one in on_buggy if one.exploration and shows(one, symptom)]
    before = f"The buggy build's finding came at schedule {min(found):,}. " if found else ""
    return f"{before}On the {side} build: {clean.exploration.summary}"


def _weighed(comparison: Comparison, buggy: Rate, fixed: Rate, p_value: float) -> Comparison:
    """A bug that strikes every time needs no test of significance: one run a side is the ordinary case."""
    words = f"Findings: buggy {statistics.in_words(buggy)}, fixed {statistics.in_words(fixed)}."
    if comparison.verdict is not Verdict.FIXED:
        if buggy.failures and fixed.failures:
            words += f" One-sided Fisher's exact test: p = {p_value:.2g}."
        return replace(comparison, explanation=f"{comparison.explanation} {words}")
    too_rare = p_value >= statistics.SIGNIFICANCE and buggy.failures < buggy.runs
    verdict = Verdict.INCONCLUSIVE if too_rare else Verdict.FIXED
    return replace(comparison, verdict=verdict, explanation=f"{words} {statistics.trust(buggy, fixed, p_value)}")
