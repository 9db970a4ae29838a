"""Say what a dot cannot: how far each search has gone, which tests a delay would break, and which were not searched."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...builds.spec import CURRENT
from ...kit.outcome import Outcome
from ...model.results import Exploration, Result
from ...reporting.plain import amount, one_line

_MOST_CLEAN, _MOST_UNSEARCHED = 20, 100
_Searched = tuple[Result, Exploration]


def sections(results: Sequence[Result], budget: float | None, *, verbose: bool) -> Iterator[tuple[str, list[str]]]:
    """Each is a title and its lines."""
    searches = [(one, one.exploration) for one in results if one.exploration and one.exploration.summary]
    passed = [(one, search) for one, search in searches if one.outcome is Outcome.PASSED]
    unsearched = [(one, search) for one, search in searches if one.outcome is Outcome.SKIPPED]
    sensitive = [(one, search) for one, search in passed if search.least_delay]
    clean = [(one, search) for one, search in passed if not search.least_delay]
    if clean:
        yield "searches with no finding", list(_clean(clean, None if verbose else _MOST_CLEAN))
    if sensitive:
        yield amount(len(sensitive), "timing-sensitive test"), list(_timing_sensitive(sensitive))
    if unsearched:
        lines = _listed(unsearched, None if verbose else _MOST_UNSEARCHED)
        yield f"{amount(len(unsearched), 'test')} not searched", list(lines)
    if budget:
        yield f"time budget of {budget:g} s", [_use_of_the_budget(results)]


def _describe(result: Result, search: Exploration) -> Iterator[str]:
    name = result.target if result.build == CURRENT else f"{result.target} [{result.build}]"
    yield one_line(f"{name}: {search.summary}")
    yield from (f"    Note: {one_line(line)}" for line in search.disclosures)
    if result.next_step:
        yield f"    Next step: {one_line(result.next_step)}"


def _listed(searches: Sequence[_Searched], most: int | None) -> Iterator[str]:
    shown = searches[:most]
    for one, search in shown:
        yield from _describe(one, search)
    if len(searches) > len(shown):
        yield f"({len(searches) - len(shown):,} more; -v lists them all)"


def _has_one_schedule(search: Exploration) -> bool:
    return search.exhausted and search.schedules == 1


def _clean(searches: Sequence[_Searched], most: int | None) -> Iterator[str]:
    listed = [(one, search) for one, search in searches if search.disclosures or not _has_one_schedule(search)]
    yield from _listed(listed, most)
    if single := len(searches) - len(listed):
        yield f"{single:,} {'test has' if single == 1 else 'tests have'} only one schedule."


def _timing_sensitive(searches: Sequence[_Searched]) -> Iterator[str]:
    for one, search in searches:
        yield from _describe(one, search)
        if search.replay:
            yield f"    {one.command}"
    yield "Only a stall would break these, so they pass. With --harness-max-delay SECONDS, such a finding fails."


def _use_of_the_budget(results: Sequence[Result]) -> str:
    searches = [one.exploration for one in results if one.exploration and not _has_one_schedule(one.exploration)]
    if not searches:
        return "No test was searched. It takes --harness-explore N or a marker, and a test with threads or a loop."
    begun = [search for search in searches if search.schedules]
    cut_short = sum(search.out_of_time for search in begun)
    left_out = sum(search.out_of_time for search in searches) - cut_short
    schedules = amount(sum(search.schedules for search in begun), "schedule")
    return (
        f"Searched {len(begun):,} of {amount(len(searches), 'test')}, in {schedules}. "
        f"The budget cut {cut_short:,} of them short, and left no time for {left_out:,}."
    )
