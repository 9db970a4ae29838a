"""Scenarios as pytest items: one for each build."""

from __future__ import annotations

import os
import re
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from .. import config as configuration
from ..builds import spec as specs
from ..catalogue import is_scenario_file
from ..comparison.verdicts import shows
from ..declarations import read_scenarios
from ..errors import UsageError
from ..kit.outcome import Outcome
from ..reporting import text
from ..results import Result
from ..runner import Options, Runner
from ..session import own_build
from ..targets import Scenario
from . import results

_RUNNER = pytest.StashKey[Runner]()


def collectors_for(
    path: Path, source: bytes, parent: pytest.Collector, theirs: list[pytest.Collector]
) -> list[pytest.Collector]:
    config = parent.config
    found = read_scenarios(str(path), os.path.relpath(path, config.invocation_params.dir))
    if not is_scenario_file(source, found):
        return theirs
    if _RUNNER not in config.stash:
        try:
            config.stash[_RUNNER] = Runner(configuration.load(str(config.rootpath)))
        except UsageError as error:
            raise pytest.UsageError(str(error)) from None
        config.pluginmanager.register(_Hooks(), "harness-scenarios")
    # A file that also has ordinary tests must be imported for them.
    tests = {name.decode() for name in re.findall(rb"(?m)^(?:async )?(?:def|class) ((?:test|Test)\w*)", source)}
    ordinary = tests - {one.function for one in found} if found[0].function else set()
    return [ScenarioFile.from_parent(parent, path=path, scenarios=found), *(theirs if ordinary else [])]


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
            for build, buggy in builds:
                name = "-".join(filter(None, [scenario.case, build if build != specs.CURRENT else ""]))
                name = f"{scenario.function or 'scenarios'}[{name}]".removesuffix("[]")
                yield ScenarioItem.from_parent(self, name=name, scenario=scenario, build=build, buggy=buggy)


class ScenarioItem(pytest.Item):
    def __init__(self, *, scenario: Scenario, build: str, buggy: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scenario, self.build, self.buggy = scenario, build, buggy
        self.deadline: float | None = None  # pytest-timeout's
        self.results: list[Result] = []

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.scenario.line - 1, self.name

    def runtest(self) -> None:
        declared, runner = self.scenario.declared, self.config.stash[_RUNNER]
        runner = replace(runner, options=Options(timeout=None if declared.timeout else self.deadline))
        try:
            spec = specs.parse(self.build, runner.config)
        except UsageError as error:
            self.results = [Result(self.scenario.label, self.build, Outcome.ERROR, message=str(error))]
        else:
            self.results = [runner.run(self.scenario, spec) for _ in range(declared.runs)]
        worst = min(self.results, key=lambda result: list(Outcome).index(result.outcome))
        if worst.outcome is Outcome.SKIPPED:
            pytest.skip(worst.message)
        if self.buggy and worst.outcome is not Outcome.ERROR:
            if not any(shows(result, declared.symptom) for result in self.results):
                expected = f"be {declared.symptom}" if declared.symptom else "have a finding"
                pytest.fail(
                    f"On its buggy build the scenario must {expected}.\n\n{text.describe(worst)}", pytrace=False
                )
        elif worst.outcome is not Outcome.PASSED:
            pytest.fail(text.describe(worst), pytrace=False)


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
        if isinstance(item, ScenarioItem) and report.when == "call":
            declared = item.scenario.declared
            sides = [pair for pair in declared.pairs if pair[not item.buggy] == item.build]
            results.attach(report, item.results, results.Role(sides, item.buggy, declared.symptom))
        return report
