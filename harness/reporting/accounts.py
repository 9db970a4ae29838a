"""Account for every test of a run with --harness-thread-safety."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from ..model.results import TwiceRun
from .plain import amount, for_terminal, one_line

_MOST_LISTED = 3  # tests for each reason


def headline(runs: Sequence[TwiceRun]) -> str:
    counts, schedules = Counter(run.status for run in runs), sum(run.schedules for run in runs)
    return (
        f"{amount(len(runs), 'test')}: {counts['nothing_shared']:,} with nothing shared, "
        f"{counts['searched']:,} searched in {amount(schedules, 'schedule')}, {counts['set_aside']:,} set aside"
    )


def describe(runs: Sequence[TwiceRun], *, in_full: bool = False, for_more: str = "--json FILE has them all") -> str:
    """Safe to print."""
    aside = sorted((run for run in runs if run.reason), key=lambda run: run.test)
    lines = [headline(runs) + (", of which nothing is known:" if aside else ".")]
    for reason, count in Counter(run.reason for run in aside).most_common():
        lines.append(one_line(f"  {amount(count, 'test')}: {reason}"))
        lines += _tests([run for run in aside if run.reason == reason], count if in_full else _MOST_LISTED, for_more)
    return for_terminal("\n".join(lines))


def _tests(runs: Sequence[TwiceRun], most: int, for_more: str) -> Iterator[str]:
    yield from (one_line(f"      {run.test}  {run.detail}".rstrip()) for run in runs[:most])
    if len(runs) > most:
        yield f"      ({len(runs) - most:,} more; {for_more})"
