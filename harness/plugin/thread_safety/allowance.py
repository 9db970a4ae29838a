"""How long the check of a test may take, so that a whole suite stays within its limit."""

from __future__ import annotations

import time

import pytest

from .. import budget

_AT_LEAST, _TIMES_THE_PLAIN_RUN = 30.0, 32  # without --harness-budget: seconds, and a factor
_TOO_LITTLE = 0.2  # seconds
_FEW_NEED_MUCH = 10  # Most tests need only their survey, so one may take so many times an even share.


class Allowance:
    def __init__(self, config: pytest.Config, tests: int) -> None:
        self._budget, self._tests_left = budget.of(config), tests
        self._began = time.monotonic()

    @property
    def reason(self) -> str:
        """For a test that gets no time."""
        return "the time was spent; --harness-budget SECONDS gives more"

    def for_the_next_test(self) -> float:
        self._tests_left -= 1
        left = self._budget.left
        if left is None:
            plain = time.monotonic() - self._began - self._budget.spent
            left = max(_AT_LEAST, _TIMES_THE_PLAIN_RUN * plain) - self._budget.spent
            share = left / 4
        else:
            share = min(left / 4, max(_FEW_NEED_MUCH * left / max(self._tests_left, 1), _TOO_LITTLE))
        return share if left > _TOO_LITTLE else 0.0

    def charge(self, seconds: float) -> None:
        self._budget.spent += seconds
