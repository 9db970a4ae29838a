"""The tables of `compare` and `matrix`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from rich import box
from rich.table import Table
from rich.text import Text

from ..kit.outcome import Outcome
from ..results import Matrix, Report, Result, Verdict
from .plain import for_terminal, one_line

_COLOURS = {Outcome.PASSED: "green", Outcome.SKIPPED: "yellow", Outcome.ERROR: "magenta"}


def _text(words: str, style: str = "") -> Text:
    return Text(for_terminal(one_line(words)), style)


def tally(results: Iterable[Result]) -> str:
    """Such as `hung`, or `3 hung, 7 passed`."""
    counts = Counter(result.outcome for result in results)
    if counts.total() == 1:
        return next(iter(counts))
    return ", ".join(f"{counts[outcome]} {outcome}" for outcome in Outcome if counts[outcome])


def _cell(results: list[Result]) -> Text:
    worst = next(outcome for outcome in Outcome if any(result.outcome is outcome for result in results))
    return _text(tally(results), _COLOURS.get(worst, "red"))


def _table(*headings: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for heading in headings:
        table.add_column(_text(heading), overflow="fold")
    return table


def _row_name(table: Table, target: str, files: set[str]) -> Text:
    """Scenarios are listed under their file, whose name gets a row of its own."""
    file, _, name = target.partition("::")
    if not name or " " in name.partition("[")[0] or not file.endswith(".py") or file.startswith(("pytest", "python")):
        return _text(target)
    if file not in files:
        files.add(file)
        table.add_row(_text(file, "bold"))
    return _text(f"  {name}")


def comparisons(report: Report) -> Table:
    fixed_builds = {comparison.fixed for comparison in report.comparisons}
    one_fixed = len(fixed_builds) == 1
    table = _table("target", "buggy build", "buggy", "cause", *(fixed_builds if one_fixed else ["fixed"]), "verdict")
    files: set[str] = set()
    for comparison in report.comparisons:
        buggy = [report.results[index] for index in comparison.buggy_results]
        fixed = _cell([report.results[index] for index in comparison.fixed_results])
        table.add_row(
            _row_name(table, comparison.target, files),
            _text(comparison.buggy.removeprefix(comparison.fixed) if "+" in comparison.buggy else comparison.buggy),
            _cell(buggy),
            _text(next((result.cause.kind.value for result in buggy if result.cause), "")),
            fixed if one_fixed else Text.assemble(fixed, _text(f" on {comparison.fixed}")),
            _text(comparison.verdict.value, "bold green" if comparison.verdict is Verdict.FIXED else "bold red"),
        )
    return table


def matrix(report: Report, grid: Matrix) -> tuple[Table, str]:
    """The table, and the legend of its numbered columns."""
    cells: dict[str, dict[str, list[Result]]] = {}
    for result in report.results:
        cells.setdefault(result.target, {}).setdefault(result.build, []).append(result)
    table = _table("scenario", *map(str, range(len(grid.builds))))
    files: set[str] = set()
    for target, row in cells.items():
        quiet = [all(result.outcome is Outcome.PASSED for result in row[build]) for build in grid.builds]
        shown = [_text(".") if clean else _cell(row[build]) for build, clean in zip(grid.builds, quiet, strict=True)]
        table.add_row(_row_name(table, target, files), *shown)
    legend = "\n".join(f"{number}  {one_line(build)}" for number, build in enumerate(grid.builds))
    return table, f"{legend}\n.  passed"
