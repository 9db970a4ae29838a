"""The verdict on a buggy build, whose runs may be spread over many workers: one of them must show the symptom."""

from __future__ import annotations

import pytest

from ...comparison.verdicts import shows
from ...kit.outcome import Outcome
from ...model.results import Result
from ...reporting import text
from ..search_parts import merge, worst

_LAST_FAILED = "cache/lastfailed"


class BuggyBuilds:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._sides: dict[tuple[object, ...], list[tuple[str, list[Result]]]] = {}
        self._failed: list[str] = []
        self._further_parts: set[str] = set()

    def note_part(self, report: pytest.TestReport, search: str) -> None:
        if report.nodeid != search:
            self._further_parts.add(report.nodeid)
            self._failed += [search] * report.failed

    def take(
        self, report: pytest.TestReport, search: str, runs: list[Result], symptom: Outcome | None, parts: int
    ) -> None:
        """The last report of a side fails for them all. Call this before any other plugin has seen it."""
        worker = getattr(report, "node", None) if self._config.getoption("dist", "no") == "each" else None
        key = runs[0].target, runs[0].build, worker
        self._sides.setdefault(key, []).append((search or report.nodeid, runs))
        if len(self._sides[key]) < parts:
            return
        side = self._sides.pop(key)
        by_run: dict[str, list[Result]] = {}
        for nodeid, some in side:
            by_run.setdefault(nodeid, []).extend(some)
        results = [merge(some, symptom) for some in by_run.values()]
        shown = worst(results)
        if any(shows(result, symptom) for result in results) or shown.outcome in (Outcome.ERROR, Outcome.SKIPPED):
            return
        expected = f"be {symptom}" if symptom else "have a finding"
        among = f" in at least one of {len(results)} runs" * (len(results) > 1)
        report.outcome = "failed"
        report.longrepr = f"On its buggy build the scenario must {expected}{among}.\n\n{text.describe(shown)}"
        self._failed += by_run

    def remember_failures(self) -> None:
        """So that --lf repeats every run of the side and every part of a search, and not only the one that failed."""
        cache = getattr(self._config, "cache", None)
        if cache and self._failed:
            failed = [*cache.get(_LAST_FAILED, {}), *self._failed]
            cache.set(_LAST_FAILED, {nodeid: True for nodeid in failed if nodeid not in self._further_parts})
