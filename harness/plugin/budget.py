"""Share `--harness-budget` among the searches of a pytest run.

Say which tests may be searched with `of(config).expect(items)`, and make each search inside `with budget.share(item)`.
xdist's workers search side by side, so each of them has the whole budget.
"""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import pytest

_NAME = "harness-budget"
_LEAST_SHARE, _HIGHEST_LEAST_SHARE = 0.5, 10.0  # seconds; a shorter search would have hardly any schedules
_HEADROOM = 1.5  # Each later search is left this many times what the earlier ones have taken on average.
_MOST_SHARES = 4  # Even then, one search gets no more than so many even shares.
_TOO_LITTLE = 0.1  # seconds that are not worth beginning a search with
_LEAST_CHANCE = 0.1  # that a test of another file needs a search, however few have needed one so far


def of(config: pytest.Config) -> Budget:
    if not config.pluginmanager.has_plugin(_NAME):
        shared = getattr(config, "workerinput", {})
        config.pluginmanager.register(Budget(config.option.harness_budget, shared.get("workercount", 1)), _NAME)
    budget: Budget = config.pluginmanager.getplugin(_NAME)
    return budget


class Budget:
    def __init__(self, seconds: float | None, workers: int) -> None:
        self.seconds = seconds  # None for no limit
        self.spent = 0.0
        self._workers, self._least_share = workers, _LEAST_SHARE
        self._is_certain: dict[pytest.Item, bool] = {}  # for each test that may be searched
        self._searched: set[pytest.Item] = set()
        self._finished: set[str] = set()  # the node ids of the tests that this process has run

    @property
    def left(self) -> float | None:
        return None if self.seconds is None else max(self.seconds - self.spent, 0.0)

    def expect(self, items: Iterable[pytest.Item], *, certain: bool = False) -> None:
        """Unless it is `certain`, a test may turn out to need no search."""
        self._is_certain.update(dict.fromkeys(items, certain))

    @contextmanager
    def share(self, item: pytest.Item) -> Iterator[float | None]:
        """Give the seconds that this test's search may take: None for no limit, and 0 if the budget is spent.

        The time inside the block is charged, so what one search leaves goes to the later ones.
        """
        self._searched.add(item)
        began = time.monotonic()
        try:
            yield self._seconds_for(item)
        finally:
            self.spent += time.monotonic() - began

    def note_too_small_a_share(self) -> None:
        """A search has had hardly any schedules. Where they are slow, fewer tests must each get more time."""
        self._least_share = min(self._least_share * 1.5, _HIGHEST_LEAST_SHARE)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self._finished.add(nodeid)

    def _seconds_for(self, item: pytest.Item) -> float | None:
        left = self.left
        if left is None:
            return None
        if self.spent and left < _TOO_LITTLE:
            return 0.0
        later, earlier = self._searches_after(item), len(self._searched) - 1
        seconds = even = left / (1 + later)
        if earlier:  # If searches end well within their shares, the later ones will not need all of theirs either.
            unneeded = left - later * _HEADROOM * self.spent / earlier
            seconds = min(max(even, unneeded), _MOST_SHARES * even)
        return min(max(seconds, self._least_share), left)

    def _searches_after(self, item: pytest.Item) -> float:
        """An estimate for this process. Tests with threads tend to stand together in a file."""
        expected = [one for one in item.session.items if one in self._is_certain or one is item]
        later = expected[expected.index(item) + 1 :]
        if not later:
            return 0.0
        done = [one for one in expected if one.nodeid in self._finished]
        chance = max(len(self._searched) / (len(done) + 1), _LEAST_CHANCE)
        searches = sum(1 if self._is_certain[one] or one.path == item.path else chance for one in later)
        # A worker does not know which tests it will get: its part of the later ones, or the rest of its part of all.
        own = max(math.ceil(len(later) / self._workers), len(expected) / self._workers - len(done) - 1)
        return searches * min(own / len(later), 1)
