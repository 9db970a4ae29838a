"""Carry results from wherever a test ran to the controller, which writes one report. No disk is shared."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass

import pytest

from .. import config as configuration
from ..builds import spec as specs
from ..comparison import verdicts
from ..errors import UsageError
from ..kit.outcome import Outcome
from ..reporting import document, files
from ..results import Report, Result


@dataclass(frozen=True)
class Role:
    """What a test's results are to the comparisons of its scenario."""

    pairs: Sequence[tuple[str, str]] = ()
    buggy: bool = False
    symptom: Outcome | None = None


def attach(report: pytest.TestReport, results: Sequence[Result], role: Role = Role()) -> None:
    """As one string: xdist carries only plain built-in types, and empties an attribute called `result`."""
    vars(report)["harness_runs"] = json.dumps([astuple(role), [document.encode_result(one) for one in results]])


def configure(config: pytest.Config) -> None:
    start = config.invocation_params.dir
    asked = {name: getattr(config.option, f"harness_{name}", None) for name in files.FORMATS}
    paths = {name: str(start / path) for name, path in asked.items() if path}
    try:
        for build in config.option.harness_build:
            specs.parse(build, configuration.load(str(config.rootpath)))
        if not hasattr(config, "workerinput"):
            for path in paths.values():
                files.check_writable(path)
            config.pluginmanager.register(_Collector(paths), "harness-results")
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None


class _Collector:
    def __init__(self, paths: dict[str, str]) -> None:
        self._paths = paths
        self._tests: list[tuple[str, Role, list[Result]]] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if carried := getattr(report, "harness_runs", None):
            (pairs, buggy, symptom), runs = json.loads(carried)
            role = Role([(one, other) for one, other in pairs], buggy, symptom and Outcome(symptom))
            self._tests.append((report.nodeid, role, [document.decode_result(run) for run in runs]))

    def report(self) -> Report:
        results: list[Result] = []
        sides: dict[tuple[str, str, str, Outcome | None], tuple[list[int], list[int]]] = {}
        for _, role, runs in sorted(self._tests, key=lambda test: test[0]):
            for run in runs:
                for pair in role.pairs:
                    sides.setdefault((run.target, *pair, role.symptom), ([], []))[not role.buggy].append(len(results))
                results.append(run)
        comparisons = [verdicts.compare(*key, results, *both) for key, both in sides.items() if all(both)]
        return Report(tuple(results), tuple(comparisons))

    def pytest_sessionfinish(self) -> None:
        files.write_reports(self.report(), self._paths)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for path in self._paths.values():
            terminalreporter.write_sep("-", f"harness report: {path}")
