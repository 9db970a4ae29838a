"""Carry results from wherever a test ran to the controller, which writes one report. No disk is shared."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import pytest

from .. import config as configuration
from ..builds import spec as specs
from ..comparison import verdicts
from ..errors import UsageError
from ..kit.outcome import Outcome
from ..reporting import document, files
from ..results import Report, Result
from .repeats import Repeats

_COLLECTOR = pytest.StashKey["Collector"]()


@dataclass(frozen=True)
class Role:
    """What a test's results are to its scenario."""

    pairs: Sequence[tuple[str, str]] = ()
    buggy: bool = False
    symptom: Outcome | None = None
    target: str = ""
    build: str = ""
    shares: int = 1  # the selected items that divide this build's runs among them


def attach(report: pytest.TestReport, results: Sequence[Result], role: Role | None = None) -> None:
    """As strings: xdist carries only plain built-in types, and empties an attribute called `result`.

    A role with no results says that some are to come, so that the controller misses them if the worker dies.
    """
    vars(report)["harness_runs"] = json.dumps([document.encode_result(one) for one in results])
    if role:
        vars(report)["harness_role"] = json.dumps(astuple(role))


def _role(report: pytest.TestReport | pytest.CollectReport) -> Role:
    if not hasattr(report, "harness_role"):
        return Role()
    pairs, buggy, symptom, *rest = json.loads(report.harness_role)
    return Role([(one, other) for one, other in pairs], buggy, symptom and Outcome(symptom), *rest)


def configure(config: pytest.Config) -> None:
    try:
        for build in config.option.harness_build:
            specs.parse(build, configuration.load(str(config.rootpath)))
        if not hasattr(config, "workerinput"):
            collector(config)
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None


def collector(config: pytest.Config) -> Collector:
    if _COLLECTOR not in config.stash:
        config.stash[_COLLECTOR] = Collector(config)
        config.pluginmanager.register(config.stash[_COLLECTOR], "harness-results")
    return config.stash[_COLLECTOR]


class Collector:
    def __init__(self, config: pytest.Config) -> None:
        self._config, self._start = config, config.invocation_params.dir
        asked = {name: getattr(config.option, f"harness_{name}", None) for name in files.FORMATS}
        self._paths = files.requested({name: path and str(self._start / path) for name, path in asked.items()})
        self._tests: list[tuple[str, Role, list[Result]]] = []
        self._promised: dict[object, Role] = {}  # by worker
        self._repeats = Repeats(config)

    def take(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        role, runs = _role(report), [document.decode_result(run) for run in json.loads(report.harness_runs)]
        worker = getattr(report, "node", None)
        if not runs:
            self._promised[worker] = role
            return
        self._promised.pop(worker, None)
        path = self._config.rootpath / report.nodeid.partition("::")[0]
        if role.target and path.is_file():  # each worker names the file from its own folder
            target = os.path.relpath(path, self._start) + "".join(role.target.partition("::")[1:])
            runs = [replace(run, target=target) for run in runs]
        self._tests.append((report.nodeid, role, runs))
        for run in runs:
            self._save_replay(run)
        if role.buggy and isinstance(report, pytest.TestReport):
            self._repeats.take(report, runs, role.symptom, role.shares)

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, report: pytest.TestReport) -> None:
        """A run that was lost must not leave the others to make a verdict."""
        if role := self._promised.pop(report.node, None):
            lost = Result(role.target, role.build, Outcome.ERROR, message=f"The run was lost: {report.longrepr}.")
            attach(report, [lost], role)

    def _save_replay(self, run: Result) -> None:
        search = run.exploration
        if not (search and search.replay and search.replay_text):
            return
        name, path = Path(search.replay), self._start / search.replay
        if name.is_absolute() or ".." in name.parts or path.exists():
            return
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            files.write_atomically(str(path), search.replay_text)
        except OSError as error:
            with warnings.catch_warnings():
                warnings.simplefilter("always")  # as an error it would end the run
                warnings.warn(pytest.PytestWarning(f"{path} cannot be written: {error.strerror}"), stacklevel=1)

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

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        self._repeats.remember_failures()
        if self._paths:
            files.write_reports(self.report(), self._paths)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for path in self._paths.values():
            terminalreporter.write_sep("-", f"harness report: {path}")
