"""The tables of `compare` and `matrix`, as lines that fit a width without breaking a name."""

from __future__ import annotations

from collections.abc import Sequence

from rich.text import Text

from ..kit.outcome import Outcome
from ..model.results import Matrix, Report, Verdict
from . import overview
from .overview import Cell, Pair
from .plain import for_terminal, one_line

_COLOURS = {Outcome.PASSED: "green", Outcome.SKIPPED: "yellow", Outcome.ERROR: "magenta"}
_Row = tuple[str, list[Text]]  # a target and its cells


def _text(words: str, style: str = "") -> Text:
    return Text(for_terminal(one_line(words)), style)


def _cell(cell: Cell) -> Text:
    return _text(cell.tally, _COLOURS.get(cell.worst, "red"))


def _verdict(verdict: Verdict) -> Text:
    return _text(verdict.value, "bold green" if verdict is Verdict.FIXED else "bold red")


def _file_and_name(target: str) -> tuple[str, str]:
    """Scenarios are listed under their file. Scripts and commands have none."""
    file, _, name = target.partition("::")
    if not name or " " in name.partition("[")[0] or not file.endswith(".py") or file.startswith(("pytest", "python")):
        return "", target
    return file, f"  {name}"


def _lines(headings: Sequence[str], rows: Sequence[_Row], *, stacked: bool = False, gap: int = 2) -> list[Text]:
    """`stacked` gives each name a line of its own, above its cells."""
    places = [_file_and_name(target) for target, _ in rows]
    grid = [[_text("  " if stacked else name), *cells] for (_, name), (_, cells) in zip(places, rows, strict=True)]
    header = [_text(heading, "bold") for heading in ("" if stacked else "target", *headings)]
    widths = [max(cell.cell_len for cell in column) for column in zip(header, *grid, strict=True)]

    def joined(cells: list[Text]) -> Text:
        line = Text()
        for cell, width in zip(cells, widths, strict=True):
            line.append_text(cell).append(" " * (width - cell.cell_len + gap))
        line.rstrip()
        return line

    lines, last = [joined(header), Text("-" * (sum(widths) + gap * len(headings)), "dim")], ("", "")
    for (file, name), cells in zip(places, grid, strict=True):
        lines += [_text(file, "bold")] if file and file != last[0] else []
        lines += [_text(name)] if stacked and (file, name) != last else []
        lines.append(joined(cells))
        last = file, name
    return lines


def _fits(lines: list[Text], width: int) -> bool:
    return lines[1].cell_len <= width  # the rule spans every column


def _row(pair: Pair, *, one_fixed: bool) -> _Row:
    """If all the rows have one fixed build, the heading names it."""
    comparison, fixed = pair.comparison, _cell(pair.fixed)
    switched = one_fixed and comparison.buggy.startswith(f"{comparison.fixed}+")
    return comparison.target, [
        _text(comparison.buggy.removeprefix(comparison.fixed) if switched else comparison.buggy),
        _cell(pair.buggy),
        _text(pair.buggy.causes),
        fixed if one_fixed else Text.assemble(fixed, _text(f" on {comparison.fixed}")),
        _verdict(comparison.verdict),
    ]


def comparisons(report: Report, width: int) -> list[Text]:
    pairs = [overview.pair(report, comparison) for comparison in report.comparisons]
    fixed_builds = {comparison.fixed for comparison in report.comparisons}
    one_fixed = len(fixed_builds) == 1
    headings = ["buggy build", "gives", "cause", *(fixed_builds if one_fixed else ["fixed build"]), "verdict"]
    rows = [_row(pair, one_fixed=one_fixed) for pair in pairs]
    if not any(cells[2] for _, cells in rows):
        headings, rows = headings[:2] + headings[3:], [(target, cells[:2] + cells[3:]) for target, cells in rows]
    layouts = (_lines(headings, rows, stacked=stacked, gap=gap) for stacked, gap in ((False, 2), (True, 2), (True, 1)))
    return next((lines for lines in layouts if _fits(lines, width)), None) or _paragraphs(pairs, width)


def _paragraphs(pairs: Sequence[Pair], width: int) -> list[Text]:
    """For a terminal that is too narrow for the columns. Nothing is left out."""
    lines, last = [], ""
    for pair in pairs:
        file, name = _file_and_name(pair.comparison.target)
        lines += [_text(file, "bold")] if file and file != last else []
        last = file
        lines.append(_text(name))
        for side, cell in (("buggy", pair.buggy), ("fixed", pair.fixed)):
            line = Text.assemble(f"    {side}    ", _cell(cell), f" ({cell.causes})" if cell.causes else "")
            build = _text(f" on {cell.build}")
            lines += [line + build] if line.cell_len + build.cell_len <= width else [line, Text(" " * 12) + build]
        lines.append(Text("    verdict  ") + _verdict(pair.comparison.verdict))
    return lines


def matrix(report: Report, grid: Matrix, width: int) -> list[Text]:
    """One letter for each cell, and a legend."""
    meanings: dict[str, str] = {}

    def letter(cell: Cell) -> Text:
        worst, mixed = cell.worst, len({run.outcome for run in cell.runs}) > 1
        mark = "." if worst is Outcome.PASSED else worst[0] if mixed else worst[0].upper()
        meanings[mark] = f"{worst} in some runs" if mixed else worst.value
        return Text(mark, "" if worst is Outcome.PASSED else f"bold {_COLOURS.get(worst, 'red')}")

    rows = [
        (target, [letter(row[build]) if build in row else Text() for build in grid.builds])
        for target, row in overview.of(report).grid.items()
    ]
    numbers = [str(number) for number in range(len(grid.builds))]
    layouts = [_lines(numbers, rows), _lines(numbers, rows, gap=1), _lines(numbers, rows, stacked=True)]
    table = next((lines for lines in layouts if _fits(lines, width)), layouts[-1])
    key = ", ".join(f"{mark} {meaning}" for mark, meaning in sorted(meanings.items()))
    return [*table, Text(), Text(key), *(_text(f"{number}  {build}") for number, build in enumerate(grid.builds))]
