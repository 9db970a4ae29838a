"""A report as Markdown, short enough for a comment on a pull request.

Whatever comes from a user is inside a code span or a fence, where nothing is markup, a link or a mention.
"""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from ..kit.outcome import Outcome
from ..model.results import Matrix, Report, Verdict
from . import accounts, overview, text
from .overview import Cell, Overview
from .plain import for_terminal, one_line

MOST_BYTES = 60_000  # a comment on GitHub holds 65,536 characters
_TABLE_BYTES, _BLOCK_CHARACTERS, _NAME_CHARACTERS, _MOST_COLUMNS = 15_000, 5_000, 200, 12
_ELSEWHERE = "`--html FILE` has them all"


def _ticks(content: str, fewest: int) -> str:
    return "`" * max(fewest, *(len(run) + 1 for run in re.findall("`*", content)))


def _code(words: str) -> str:
    line = for_terminal(one_line(words))
    line = line if len(line) <= _NAME_CHARACTERS else f"{line[:60]}…{line[61 - _NAME_CHARACTERS :]}"
    ticks, space = _ticks(line, 1), " " if "`" in line else ""
    return f"{ticks}{space}{line}{space}{ticks}" if line else ""


def _fenced(content: str) -> str:
    if len(content) > _BLOCK_CHARACTERS:  # the end has the command that repeats the run
        content = f"{content[: _BLOCK_CHARACTERS - 1000]}\n[…]\n{content[-1000:]}"
    content = for_terminal(content)
    return f"{_ticks(content, 3)}text\n{content}\n{_ticks(content, 3)}"


def _sentences(sentences: Iterable[str]) -> str:
    lines = (line for one in sentences for line in one.splitlines())
    return _fenced("\n".join(textwrap.fill(line, 110, break_on_hyphens=False) for line in lines))


def _fitting(parts: Iterable[str], room: int) -> list[str]:
    """The first ones, as far as they fit."""
    kept = []
    for part in parts:
        room -= len(part.encode()) + 2
        if room < 0:
            break
        kept.append(part)
    return kept


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]], count: int) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"

    header = f"{line(headings)}\n{'|---' * len(headings)}|"
    kept = _fitting(map(line, rows), _TABLE_BYTES - len(header.encode()))
    if len(kept) < count:
        kept.append(f"\n{count - len(kept):,} more rows; {_ELSEWHERE}.")
    return "\n".join([header, *kept])


def _outcomes(cell: Cell) -> str:
    return f"{cell.tally} ({cell.causes})" if cell.causes else cell.tally


def _pairs(view: Overview) -> str:
    rows = (
        [
            f"{'✅' if pair.comparison.verdict is Verdict.FIXED else '❌'} **{pair.comparison.verdict.value}**",
            _code(pair.comparison.target),
            *(f"{_outcomes(cell)} on {_code(cell.build)}" for cell in (pair.buggy, pair.fixed)),
        ]
        for pair in view.pairs
    )
    return _table(["Verdict", "Target", "Buggy", "Fixed"], rows, len(view.pairs))


def _singles(cells: Sequence[Cell]) -> str:
    rows = ([f"**{_outcomes(cell)}**", _code(cell.target), _code(cell.build)] for cell in cells)
    return _table(["Outcome", "Target", "Build"], rows, len(cells))


def _matrix(view: Overview, matrix: Matrix) -> str:
    def entry(cell: Cell | None) -> str:
        return "" if cell is None else cell.tally if cell.worst is Outcome.PASSED else f"**{cell.tally}**"

    if len(matrix.builds) > _MOST_COLUMNS:
        return _singles(view.worst_first)
    grid = view.grid
    rows = ([_code(target), *(entry(row.get(build)) for build in matrix.builds)] for target, row in grid.items())
    return _table(["Target", *map(_code, matrix.builds)], rows, len(grid))


def _evidence(cells: Iterable[Cell], explanation: str = "") -> Iterator[str]:
    if explanation:
        yield _sentences([explanation])
    for cell in cells:
        if cell.rate and not explanation:
            yield f"Findings in {cell.rate}."
        alike = [runs for runs in cell.endings() if runs[0].outcome is not Outcome.PASSED]
        yield from (_fenced(text.describe(runs[0])) for runs in alike[:2])
        yield from (_fenced(text.describe(run)) for run in cell.timing_sensitive[:1])


def _sections(report: Report, view: Overview) -> Iterator[tuple[str, list[Cell], str, bool]]:
    """A heading, its cells and its explanation, and whether the finding was hoped for. Trouble comes first."""
    for hoped_for in (False, True):
        for pair in view.pairs:
            if (pair.comparison.verdict is Verdict.FIXED) == hoped_for:
                heading = f"{pair.comparison.verdict.value}: {_code(pair.comparison.target)}"
                yield heading, [pair.buggy, pair.fixed], pair.comparison.explanation, hoped_for
        for cell in view.worst_first:
            buggy = report.bisection or (report.matrix and cell.build != report.matrix.builds[0])
            if cell.worst is not Outcome.PASSED and bool(buggy and cell.worst is not Outcome.ERROR) == hoped_for:
                yield f"{cell.tally}: {_code(cell.target)} on {_code(cell.build)}", [cell], "", hoped_for
    for cell in view.singles:
        if cell.timing_sensitive:
            yield f"timing-sensitive: {_code(cell.target)}", [cell], "", True


def _section(heading: str, cells: list[Cell], explanation: str, hoped_for: bool) -> str:
    body = "\n\n".join(_fitting(_evidence(cells, explanation), MOST_BYTES // 3))
    return f"### {heading}\n\n" + (
        f"<details><summary>Evidence</summary>\n\n{body}\n\n</details>" if hoped_for else body
    )


def _summary(report: Report, view: Overview) -> Iterator[str]:
    yield f"## {view.title}: {view.summary}"
    if report.partial:
        yield "**This report is partial:** a signal interrupted the run."
    if report.bisection:
        yield _sentences([report.bisection.summary])
        yield _singles(view.singles)
    elif report.matrix:
        if report.matrix.problems:
            yield _sentences(report.matrix.problems)
        yield _matrix(view, report.matrix)
    else:
        if view.pairs:
            yield _pairs(view)
        if view.singles:
            yield _singles(view.worst_first)
    if report.thread_safety:
        yield _fenced(accounts.describe(report.thread_safety))


def dumps(report: Report) -> str:
    view = overview.of(report)
    parts, sections = list(_summary(report, view)), list(_sections(report, view))
    room = MOST_BYTES - len("\n\n".join(parts).encode()) - 200
    kept = _fitting((_section(*section) for section in sections), room)
    if len(kept) < len(sections):
        kept.append(f"{len(sections) - len(kept):,} more have evidence; {_ELSEWHERE}.")
    return "\n\n".join([*parts, *kept]) + "\n\n"  # a job summary may go on with the next command's report
