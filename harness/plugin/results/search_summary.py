"""Say how far each search that found nothing has gone, which a dot cannot."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...builds.spec import CURRENT
from ...kit.outcome import Outcome
from ...model.results import Exploration, Result
from ...reporting.plain import one_line

_MOST_LISTED = 20


def _describe(result: Result, search: Exploration) -> Iterator[str]:
    name = result.target if result.build == CURRENT else f"{result.target} [{result.build}]"
    yield one_line(f"{name}: {search.summary}")
    yield from (f"    Note: {one_line(line)}" for line in search.disclosures)


def lines(results: Sequence[Result], *, verbose: bool) -> Iterator[str]:
    quiet = [one for one in results if one.outcome in (Outcome.PASSED, Outcome.SKIPPED)]
    clean = [(one, one.exploration) for one in quiet if one.exploration and one.exploration.summary]
    listed = [(one, search) for one, search in clean if not (search.exhausted and search.schedules == 1)]
    shown = listed if verbose else listed[:_MOST_LISTED]
    for one, search in shown:
        yield from _describe(one, search)
    if len(listed) > len(shown):
        yield f"({len(listed) - len(shown):,} more; -v lists them all)"
    if single := len(clean) - len(listed):
        yield f"{single:,} {'test has' if single == 1 else 'tests have'} only one schedule."
