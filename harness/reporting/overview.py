"""Sort a report's results into the cells of its tables, the same for every format."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from ..comparison import statistics
from ..kit.outcome import Outcome
from ..model.results import FINDINGS, Comparison, Report, Result, Verdict
from .plain import amount

_SEVERITY = {outcome: rank for rank, outcome in enumerate(Outcome)}


def counted(words: Iterable[str]) -> str:
    return ", ".join(f"{count:,} {word}" for word, count in Counter(words).most_common())


@dataclass(frozen=True)
class Cell:
    """The runs of one target on one build."""

    number: int  # the position of its first run in the report
    runs: tuple[Result, ...]

    @property
    def target(self) -> str:
        return self.runs[0].target

    @property
    def build(self) -> str:
        return self.runs[0].build

    @property
    def worst(self) -> Outcome:
        return min((run.outcome for run in self.runs), key=_SEVERITY.__getitem__)

    @property
    def tally(self) -> str:
        """Such as `hung`, or `3 hung, 7 passed`."""
        if len(self.runs) == 1:
            return self.worst.value
        counts = Counter(run.outcome for run in self.runs)
        return ", ".join(f"{counts[outcome]} {outcome}" for outcome in Outcome if counts[outcome])

    @property
    def timing_sensitive(self) -> list[Result]:
        """The runs that passed, and that a delay would break."""
        return [run for run in self.runs if run.exploration and run.exploration.least_delay]

    @property
    def causes(self) -> str:
        if self.timing_sensitive:
            return "timing-sensitive"
        return ", ".join(dict.fromkeys(run.cause.kind.value for run in self.runs if run.cause))

    @property
    def rate(self) -> str:
        """Nothing for a single run, or if some runs could not be judged."""
        if len(self.runs) == 1 or any(run.outcome in (Outcome.ERROR, Outcome.SKIPPED) for run in self.runs):
            return ""
        findings = sum(run.outcome in FINDINGS for run in self.runs)
        return statistics.in_words(statistics.rate(findings, len(self.runs)))

    def endings(self) -> list[list[Result]]:
        """The runs that ended alike, together: first one group of each outcome, the worst first, then the others."""
        alike: dict[Outcome, dict[object, list[Result]]] = {}
        for run in sorted(self.runs, key=lambda run: _SEVERITY[run.outcome]):
            how = (run.cause.kind, run.cause.at) if run.cause else re.sub(r"0x\w+|\d+", "", run.message)
            alike.setdefault(run.outcome, {}).setdefault(how, []).append(run)
        by_outcome = [list(groups.values()) for groups in alike.values()]
        return [groups[0] for groups in by_outcome] + [group for groups in by_outcome for group in groups[1:]]


@dataclass(frozen=True)
class Pair:
    comparison: Comparison
    buggy: Cell
    fixed: Cell


@dataclass(frozen=True)
class Overview:
    title: str
    summary: str
    pairs: tuple[Pair, ...]  # those that are not `fixed` first
    singles: tuple[Cell, ...]  # the cells that are in no comparison, in the order of their runs

    @property
    def cells(self) -> list[Cell]:
        paired = {cell.number: cell for pair in self.pairs for cell in (pair.buggy, pair.fixed)}
        return [*paired.values(), *self.singles]

    @property
    def worst_first(self) -> list[Cell]:
        return sorted(self.singles, key=lambda cell: _SEVERITY[cell.worst])

    @property
    def grid(self) -> dict[str, dict[str, Cell]]:
        """By target, then by build."""
        rows: dict[str, dict[str, Cell]] = {}
        for cell in self.singles:
            rows.setdefault(cell.target, {})[cell.build] = cell
        return rows


def _cell(report: Report, positions: Iterable[int]) -> Cell:
    ordered = sorted(positions)
    return Cell(ordered[0], tuple(report.results[index] for index in ordered))


def pair(report: Report, comparison: Comparison) -> Pair:
    return Pair(comparison, _cell(report, comparison.buggy_results), _cell(report, comparison.fixed_results))


def of(report: Report) -> Overview:
    compared = () if report.bisection else sorted(report.comparisons, key=lambda one: one.verdict is Verdict.FIXED)
    pairs = tuple(pair(report, one) for one in compared)
    taken = {index for one in compared for index in (*one.buggy_results, *one.fixed_results)}
    rest: dict[tuple[str, str], list[int]] = {}
    for index, result in enumerate(report.results):
        if index not in taken:
            rest.setdefault((result.target, result.build), []).append(index)
    singles = tuple(_cell(report, positions) for positions in rest.values())
    return Overview(*_heading(report, pairs, singles), pairs, singles)


def _heading(report: Report, pairs: tuple[Pair, ...], singles: tuple[Cell, ...]) -> tuple[str, str]:
    """The title and the summary."""
    if report.bisection:
        found = f"first {report.bisection.change} build found" if report.bisection.first else "no single answer"
        return "Bisection", found.replace("broke", "broken")
    if report.matrix:
        count = len(report.matrix.problems)
        return "Matrix", amount(count, "problem") if count else "every buggy build is caught"
    outcomes = counted(run.outcome.value for one in singles for run in one.runs)
    if report.thread_safety and not pairs:
        races = sum(run.race is not None for run in report.results)
        return "Thread safety", f"{amount(races, 'race')} in {amount(len(report.thread_safety), 'test')}"
    if not pairs:
        return "Runs", outcomes or "nothing ran"
    verdicts = counted(one.comparison.verdict.value for one in pairs)
    return "Buggy against fixed", f"{verdicts}; other runs: {outcomes}" if singles else verdicts
