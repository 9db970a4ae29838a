"""Have one test run twice at once, and confirm each race that is new."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import pytest

from ...agent.explorer.driver.twice.messages import OUT_OF_TIME, SET_ASIDE, SKIPPED, Checked, Suspect
from ...builds import spec as specs
from ...model.errors import BuildError, UsageError
from ...model.results import Result, TwiceRun
from ...model.targets import TWICE
from ...running import starting
from ...running.runner import Options
from ...search import findings, thread_safety
from ...search.job import Launch
from .. import inner_pytest, launching
from ..results.examined import Examined
from .allowance import Allowance

_MOST_ATTEMPTS = 3  # to repeat one race in a fresh process, and to go on after an error
_FAULT = "the harness could not run it"
_LONGEST_CHECK = 600.0  # seconds; a check limits each of its schedules itself
_TYPICAL_SECONDS = 0.1  # for a plain run that was not seen
_PATIENCE = 10.0  # seconds for a replay, beyond twenty times the plain run


@dataclass(frozen=True)
class Plain:
    """How a test's plain run went."""

    seconds: float = 0.0
    has_failed: bool = False
    was_skipped: bool = False

    def with_report(self, report: pytest.TestReport) -> Plain:
        return Plain(
            self.seconds + report.duration, self.has_failed or report.failed, self.was_skipped or report.skipped
        )


def _reason_not_to(item: pytest.Item, plain: Plain) -> str:
    if item.get_closest_marker("thread_unsafe"):
        return "it is marked thread_unsafe"
    if plain.was_skipped:
        return SKIPPED
    if plain.has_failed:
        return "it does not pass in its plain run"
    if getattr(item, "harness_supervised", False):
        return "it has a search of its own"
    return "" if isinstance(item, pytest.Function) else "it is not a Python function"


class Checker:
    def __init__(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        self._config, seed = config, config.option.harness_seed
        functions = [item for item in items if isinstance(item, pytest.Function)]
        self._suite = inner_pytest.suite_server(config, functions, (TWICE,))
        self._blank = thread_safety.blank_schedule(seed, starting.hash_seed(seed))
        self.allowance = Allowance(config, len(items))
        self._confirmed: set[str] = set()  # the names of races
        self._errors = 0
        self._attempts: Counter[str] = Counter()

    def examine(self, item: pytest.Item, plain: Plain | None, *, is_last: bool) -> Examined:
        """Another xdist worker may have made the `plain` run."""
        plain, began = plain or Plain(_TYPICAL_SECONDS), time.monotonic()
        name, (left, seconds) = inner_pytest.name_of(item), self.allowance.for_the_next_test()
        reason = _reason_not_to(item, plain)
        if not reason and self._errors >= _MOST_ATTEMPTS:
            reason = _FAULT
        if not reason and not seconds:
            reason = OUT_OF_TIME
        try:
            if reason:
                return Examined(TwiceRun(name, SET_ASIDE, reason), item.nodeid)
            return self._check(item, plain.seconds, left, seconds)
        except (BuildError, UsageError, OSError) as error:
            self._errors += 1
            return Examined(TwiceRun(name, SET_ASIDE, _FAULT), item.nodeid, error=str(error))
        finally:
            if is_last:
                self._release_the_fixtures(item)
            self.allowance.charge(time.monotonic() - began)

    def _release_the_fixtures(self, item: pytest.Item) -> None:
        if self._suite.is_waiting():
            with suppress(BuildError), self._launcher(inner_pytest.target(item, (TWICE,)), _LONGEST_CHECK) as launcher:
                thread_safety.release(self._blank, *launcher)

    @contextmanager
    def _launcher(self, target: inner_pytest.OneTest, timeout: float) -> Iterator[tuple[object, Launch]]:
        with launching.prepared(self._config, Options(timeout=timeout, suite=self._suite)) as runner:
            yield runner.launcher(target, specs.parse(specs.CURRENT, runner.config))

    def _check(self, item: pytest.Item, plain: float, left: float, seconds: float) -> Examined:
        target = inner_pytest.target(item, (TWICE,))
        with self._launcher(target, _LONGEST_CHECK) as (program, launch):
            limit = min(_PATIENCE / 2 + 60 * plain, max(left, 1))
            checked = thread_safety.check(self._blank, program, launch, for_the_survey=limit, for_the_search=seconds)
        found = [self._confirm(target, suspect, checked, plain) for suspect in checked.suspects]
        races = tuple(name for name in map(thread_safety.name_of, checked.suspects) if name in self._confirmed)
        if checked.suspects and not races:
            checked = checked._replace(status=SET_ASIDE, reason="a fresh process did not repeat its failure")
        run = TwiceRun(target.name, checked.status, checked.reason, checked.detail, checked.schedules, races)
        return Examined(run, item.nodeid, [result for result in found if result is not None])

    def _confirm(self, target: inner_pytest.OneTest, suspect: Suspect, checked: Checked, plain: float) -> Result | None:
        """Only a race that is new gives a result."""
        name = thread_safety.name_of(suspect)
        if name in self._confirmed or self._attempts[name] >= _MOST_ATTEMPTS:
            return None
        self._attempts[name] += 1
        if suspect.partner:
            target = replace(target, argv=(*target.argv, suspect.partner))
        timeout = round(_PATIENCE + 20 * plain)
        with self._launcher(target, timeout) as (program, launch):
            found = thread_safety.confirm(suspect, self._blank, program, launch)
            if found is None:
                return None
            self._confirmed.add(name)
            return findings.keep(found, target.words, timeout, (), native=self._config.option.harness_native)
