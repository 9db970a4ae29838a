"""Buggy runs against fixed runs -> a verdict."""

from __future__ import annotations

from collections.abc import Sequence

from ..kit.outcome import Outcome
from ..results import FINDINGS, Comparison, Result, Verdict


def shows(result: Result, symptom: Outcome | None) -> bool:
    return result.outcome is symptom if symptom else result.outcome in FINDINGS


def judge(buggy: Sequence[Result], fixed: Sequence[Result], symptom: Outcome | None) -> tuple[Verdict, str]:
    """The verdict, and one sentence on what it means."""
    for outcome, verdict in ((Outcome.ERROR, Verdict.ERROR), (Outcome.SKIPPED, Verdict.INCONCLUSIVE)):
        for result in (*buggy, *fixed):
            if result.outcome is outcome:
                return verdict, f"On {result.build}: {result.message.partition(chr(10))[0]}"
    found = [result.outcome for result in buggy if result.outcome in FINDINGS]
    if any(result.outcome in FINDINGS for result in fixed):
        if found:
            return Verdict.STILL_BROKEN, "The fixed build has a finding too."
        return Verdict.REGRESSED, "Only the fixed build has a finding. Are the two builds the right way round?"
    if not found:
        return Verdict.NOT_REPRODUCED, "It passes on the buggy build too, so it does not catch the bug."
    if not any(shows(result, symptom) for result in buggy):
        return Verdict.WRONG_SYMPTOM, f"The buggy build gave {found[0]}, but the declared symptom is {symptom}."
    return Verdict.FIXED, ""


def compare(
    target: str,
    buggy: str,
    fixed: str,
    symptom: Outcome | None,
    results: Sequence[Result],
    buggy_positions: Sequence[int],
    fixed_positions: Sequence[int],
) -> Comparison:
    sides = [results[i] for i in buggy_positions], [results[i] for i in fixed_positions]
    verdict, explanation = judge(*sides, symptom)
    return Comparison(
        target, buggy, fixed, verdict, explanation, symptom, tuple(buggy_positions), tuple(fixed_positions)
    )
