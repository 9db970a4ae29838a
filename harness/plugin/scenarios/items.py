"""Scenarios as pytest items: one for each run on each build, so that xdist can spread them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Generator, Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import pytest

from ...builds import spec as specs
from ...discovery.pairing import own_build
from ...kit.outcome import Outcome
from ...model.errors import UsageError
from ...model.results import Result
from ...model.targets import Scenario
from ...reporting import text
from ...running.runner import Options
from .. import budget, launching, one_search, search_parts
from ..results import collector


def register(config: pytest.Config) -> None:
    if not config.pluginmanager.has_plugin("harness-scenarios"):
        try:
            launching.runner(config)
        except UsageError as error:
            raise pytest.UsageError(str(error)) from None
        config.pluginmanager.register(_Hooks(), "harness-scenarios")


def divide_searches(session: pytest.Session) -> None:
    """Further parts go last, because xdist gives neighbouring items to the same worker."""
    for item in list(session.items):
        if isinstance(item, ScenarioItem) and item.budget:
            session.items += search_parts.divide(item, item.budget)
    items = [item for item in session.items if isinstance(item, ScenarioItem)]
    budget.of(session.config).expect([item for item in items if item.budget], certain=True)
    sides = Counter((item.scenario.label, item.build, item.buggy) for item in items)
    for item in items:
        item.parts = sides[item.scenario.label, item.build, item.buggy]


class ScenarioFile(pytest.File):
    def __init__(self, *, scenarios: list[Scenario], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._scenarios = scenarios

    def collect(self) -> Iterator[pytest.Item]:
        for scenario in self._scenarios:
            declared, asked = scenario.declared, self.config.option.harness_build
            good = asked or [*(pair[1] for pair in declared.pairs), *declared.passes_on] or [own_build(scenario)]
            builds = [(build, False) for build in dict.fromkeys(good)]
            builds += [] if asked else [(pair[0], True) for pair in declared.pairs]
            for (build, buggy), run in product(builds, range(1, declared.runs + 1)):
                parts = [scenario.case, "" if build == specs.CURRENT else build]
                if declared.runs > 1:
                    parts.append(f"run{run}")
                name = f"{scenario.function or 'scenarios'}[{'-'.join(filter(None, parts))}]".removesuffix("[]")
                yield ScenarioItem.from_parent(self, name=name, scenario=scenario, build=build, buggy=buggy, run=run)


class ScenarioItem(pytest.Item):
    """One run, or one part of a search. Only the controller, with them all, can judge a buggy build."""

    harness_supervised = True  # the runner watches it, so --harness-watch must not

    def __init__(self, *, scenario: Scenario, build: str, buggy: bool, run: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scenario, self.build, self.buggy, self.run = scenario, build, buggy, run
        self.budget: int | None = self.config.option.harness_explore or scenario.declared.explore
        self.deadline: float | None = None  # pytest-timeout's
        self.parts = 1
        self.result: Result | None = None

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.scenario.line - 1, self.name

    @property
    def role(self) -> collector.Role:
        scenario, declared, part = self.scenario, self.scenario.declared, search_parts.of(self)
        sides = [pair for pair in declared.pairs if self.build == (pair[0] if self.buggy else pair[1])]
        search = part.whole if part else ""
        return collector.Role(sides, self.buggy, declared.symptom, scenario.label, self.build, self.parts, search)

    def runtest(self) -> None:
        options = Options(timeout=None if self.scenario.declared.timeout else self.deadline)
        if part := search_parts.of(self):
            seed = self.config.option.harness_seed + self.run - 1
            options = replace(options, explore=part.budget, seed=seed, lanes=part.lanes)
            result = self.result = one_search.run(self, self.scenario, self.build, options)
        else:
            result = self.result = launching.run(self.config, self.scenario, self.build, options)
        if result.outcome is Outcome.SKIPPED:
            pytest.skip(result.message)
        if result.outcome is Outcome.ERROR or not (self.buggy or result.outcome is Outcome.PASSED):
            pytest.fail(text.describe(result), pytrace=False)


class _Hooks:
    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self, item: pytest.Item, settings: Any) -> bool | None:
        """Its limit becomes the run's deadline. Its own timer would end the run without any evidence."""
        if not isinstance(item, ScenarioItem):
            return None
        item.deadline = settings.timeout
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, ScenarioItem) and report.when == "setup" and report.passed:
            collector.attach(report, [], item.role)
        elif isinstance(item, ScenarioItem) and report.when == "call" and item.result:
            collector.attach(report, [item.result], item.role)
            if item.result.outcome is Outcome.ERROR:
                report.when = "setup"  # which is how pytest and JUnit tell an error from a failure
        return report
