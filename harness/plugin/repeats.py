"""The verdict on a buggy build, whose runs may be spread over many workers: one of them must show the symptom."""

from __future__ import annotations

import pytest

from ..comparison.verdicts import shows
from ..kit.outcome import Outcome
from ..reporting import text
from ..results import Result

_LAST_FAILED = "cache/lastfailed"


def worst(results: list[Result]) -> Result:
    """A run that passed says more than one that skipped."""
    order = [*(outcome for outcome in Outcome if outcome is not Outcome.SKIPPED), Outcome.SKIPPED]
    return min(results, key=lambda result: order.index(result.outcome))


class Repeats:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._sides: dict[tuple[object, ...], list[tuple[str, list[Result]]]] = {}
        self._failed: list[str] = []

    def take(self, report: pytest.TestReport, runs: list[Result], symptom: Outcome | None, shares: int) -> None:
        """The last report of a side fails for them all. Call this before any other plugin has seen it."""
        worker = getattr(report, "node", None) if self._config.getoption("dist", "no") == "each" else None
        key = runs[0].target, runs[0].build, worker
        self._sides.setdefault(key, []).append((report.nodeid, runs))
        if len(self._sides[key]) < shares:
            return
        side = self._sides.pop(key)
        results = [result for _, some in side for result in some]
        shown = worst(results)
        if any(shows(result, symptom) for result in results) or shown.outcome in (Outcome.ERROR, Outcome.SKIPPED):
            return
        expected = f"be {symptom}" if symptom else "have a finding"
        among = f" in at least one of {len(results)} runs" * (len(results) > 1)
        report.outcome = "failed"
        report.longrepr = f"On its buggy build the scenario must {expected}{among}.\n\n{text.describe(shown)}"
        self._failed += [nodeid for nodeid, _ in side]

    def remember_failures(self) -> None:
        """So that --lf repeats every run of the side, and not only the one that happened to finish last."""
        cache = getattr(self._config, "cache", None)
        if cache and self._failed:
            cache.set(_LAST_FAILED, {**cache.get(_LAST_FAILED, {}), **dict.fromkeys(self._failed, True)})
