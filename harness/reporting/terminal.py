"""Print a report for a person."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ..kit.outcome import Outcome
from ..model.results import FINDINGS, Bisection, Matrix, Report, Result, Verdict
from . import accounts, text
from .plain import for_terminal

if TYPE_CHECKING:
    from rich.text import Text

_ANSI = {Outcome.PASSED: 32, Outcome.SKIPPED: 33, Outcome.ERROR: 35}
_FEW = 3  # up to this many comparisons, the evidence is shown even when all is well


def show(report: Report, *, output_was_shown: bool = False, verbose: bool = False) -> None:
    if report.matrix:
        _matrix(report, report.matrix)
    elif report.bisection:
        _bisection(report, report.bisection)
    elif len(report.results) <= 1:
        _results(report.results, with_output=not output_was_shown)
    else:  # a report from pytest can hold both kinds
        _uncompared(report)
        if report.comparisons:
            _comparisons(report, verbose or len(report.comparisons) <= _FEW)
    if report.thread_safety:
        print(accounts.describe(report.thread_safety, in_full=verbose, for_more="the file has them all"))


def _uncompared(report: Report) -> None:
    from . import overview

    cells = overview.of(report).singles
    _results(run for cell in cells for run in cell.runs)
    for cell in cells:
        if rate := cell.rate:
            print(for_terminal(f"{cell.target} [{cell.build}]: findings in {rate}"))
    if cells:
        print(overview.counted(run.outcome.value for cell in cells for run in cell.runs))


def _bisection(report: Report, bisection: Bisection) -> None:
    from . import overview

    _results([result for result in report.results if result.outcome in FINDINGS][:1])
    steps = overview.of(report).singles
    width = max((len(step.build) for step in steps), default=0)
    for step in steps:
        reason = " ".join(step.runs[0].message.split()).removeprefix(f"The build {step.build} failed: ")[:100]
        skipped = f", stepped over: {reason}" if step.build in bisection.skipped else ""
        print(for_terminal(f"{step.build:{width}}  {step.tally}{skipped}"))
    print(for_terminal(f"\n{bisection.summary}"))


def _results(results: Iterable[Result], *, with_output: bool = True) -> None:
    """Of repeated runs that ended alike, only the first."""
    seen = set()
    for result in results:
        key = result.target, result.build, result.outcome, result.cause and result.cause.kind
        if key not in seen:
            first, newline, rest = text.describe(result, with_output=with_output, width=_width()).partition("\n")
            if sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
                first = f"\x1b[1;{_ANSI.get(result.outcome, 31)}m{first}\x1b[0m"
            print(first + newline + rest + newline)
        seen.add(key)


def _width() -> int:
    """A log is scrolled, not folded."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else 400


def _print_table(lines: list[Text]) -> None:
    from rich.console import Console

    Console(soft_wrap=True).print(*lines, sep="\n")
    print()


def _comparisons(report: Report, with_evidence: bool) -> None:
    from . import overview, tables

    positions = [
        index
        for comparison in report.comparisons
        if with_evidence or comparison.verdict is not Verdict.FIXED
        for index in (*comparison.buggy_results, *comparison.fixed_results)
    ]
    _results(report.results[index] for index in positions if report.results[index].outcome is not Outcome.PASSED)
    _print_table(tables.comparisons(report, _width()))
    explained: dict[tuple[str, str], list[str]] = {}
    for comparison in report.comparisons:
        if comparison.explanation:
            explained.setdefault((comparison.verdict.value, comparison.explanation), []).append(comparison.target)
    for (verdict, explanation), targets in explained.items():
        which = f" ({targets[0]})" if len(set(targets)) == 1 < len({one.target for one in report.comparisons}) else ""
        print(for_terminal(f"{verdict}{which}: {explanation}"))
    print(overview.counted(comparison.verdict.value for comparison in report.comparisons))


def _matrix(report: Report, matrix: Matrix) -> None:
    from . import tables

    errors = {result.target: result for result in report.results if result.outcome is Outcome.ERROR}
    _results(errors.values())
    _print_table(tables.matrix(report, matrix, _width()))
    print(for_terminal("\n".join(matrix.problems)) or "Every buggy build is caught.")
