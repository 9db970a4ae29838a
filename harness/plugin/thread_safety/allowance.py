"""How long the check of a test may take, so that a whole suite stays within its limit."""

from __future__ import annotations

import time

import pytest

from .. import budget

_AT_LEAST, _TIMES_THE_PLAIN_RUN = 30.0, 33  # without --harness-budget: seconds, and a factor
_TOO_LITTLE, _QUICK_TEST, _QUICK_SURVEY = 0.2, 0.002, 0.015  # seconds
_PART_FOR_ONE = 1 / 6  # of the time that the surveys will leave; most tests need no search


class Allowance:
    def __init__(self, config: pytest.Config, tests: int) -> None:
        self._budget, self._tests_left = budget.of(config), tests
        self._plain = time.process_time()  # the seconds of the plain run, which so far has started and collected
        self._workers = getattr(config, "workerinput", {}).get("workercount", 0)

    def for_the_next_test(self) -> tuple[float, float]:
        """The seconds that are left, and those for its search."""
        self._tests_left -= self._workers or 1
        if self._workers:  # Another may have made the plain run.
            self._plain += _QUICK_TEST
        left = self._budget.left
        if left is None:
            left = max(_AT_LEAST, _TIMES_THE_PLAIN_RUN * self._plain) - self._budget.spent
        if left < _TOO_LITTLE:
            return 0.0, 0.0
        for_surveys = max(self._tests_left, 0) / (self._workers or 1) * _QUICK_SURVEY
        part = max(_PART_FOR_ONE, 1 / (max(self._tests_left, 0) + 2))
        return left, max(left - for_surveys, left / 4) * part

    def note_a_plain_run(self, seconds: float) -> None:
        self._plain += seconds

    def charge(self, seconds: float) -> None:
        self._budget.spent += seconds
