"""Carry results from wherever a test ran to the controller, which writes one report. No disk is shared."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, replace

import pytest

from ... import config as configuration
from ...builds import spec as specs
from ...comparison import verdicts
from ...kit.outcome import Outcome
from ...model.errors import UsageError
from ...model.results import Report, Result
from ...reporting import document, files, github
from .. import search_parts
from . import replays, search_summary
from .buggy_builds import BuggyBuilds

_COLLECTOR = pytest.StashKey["Collector"]()


@dataclass(frozen=True)
class Role:
    """What a test's results are to its scenario."""

    pairs: Sequence[tuple[str, str]] = ()
    buggy: bool = False
    symptom: Outcome | None = None
    target: str = ""
    build: str = ""
    parts: int = 1  # the selected items that divide this build's runs among them
    search: str = ""  # the node id of the search that it is a part of


@dataclass(frozen=True)
class _Test:
    nodeid: str
    role: Role
    runs: list[Result]
    failed: bool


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
            of(config)
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None


def of(config: pytest.Config) -> Collector:
    if _COLLECTOR not in config.stash:
        config.stash[_COLLECTOR] = Collector(config)
        config.pluginmanager.register(config.stash[_COLLECTOR], "harness-results")
    return config.stash[_COLLECTOR]


class Collector:
    def __init__(self, config: pytest.Config) -> None:
        self._config, self._start = config, config.invocation_params.dir
        asked = {name: getattr(config.option, f"harness_{name}", None) for name in files.FORMATS}
        self._paths = files.requested({name: path and str(self._start / path) for name, path in asked.items()})
        self._tests: dict[object, _Test] = {}  # the parts of a search are one
        self._parts: dict[object, dict[str, list[Result]]] = {}
        self._promised: dict[object, Role] = {}  # by worker
        self._buggy_builds = BuggyBuilds(config)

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
        runs = [self._with_own_replay(report, run) for run in runs]
        if isinstance(report, pytest.TestReport):
            if role.search:
                self._buggy_builds.note_part(report, role.search)
            if role.buggy:
                self._buggy_builds.take(report, role.search, runs, role.symptom, role.parts)
        self._record(_Test(report.nodeid, role, runs, report.failed), worker)

    def _with_own_replay(self, report: pytest.TestReport | pytest.CollectReport, theirs: Result) -> Result:
        ours = replays.keep(theirs, self._start)
        if theirs.command not in ("", ours.command) and theirs.command in str(report.longrepr):
            report.longrepr = str(report.longrepr).replace(theirs.command, ours.command)
        return ours

    def _record(self, test: _Test, worker: object) -> None:
        role = test.role
        if not role.search:
            self._tests[len(self._tests)] = test
            return
        key = role.search, worker if self._config.getoption("dist", "no") == "each" else None
        by_part = self._parts.setdefault(key, {})
        by_part.setdefault(test.nodeid, []).extend(test.runs)
        whole = search_parts.merge([run for nodeid in sorted(by_part) for run in by_part[nodeid]], role.symptom)
        self._tests[key] = _Test(role.search, role, [whole], test.failed or self._tests.get(key, test).failed)

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, report: pytest.TestReport) -> None:
        """A run that was lost must not leave the others to make a verdict."""
        if role := self._promised.pop(report.node, None):
            lost = Result(role.target, role.build, Outcome.ERROR, message=f"The run was lost: {report.longrepr}.")
            attach(report, [lost], role)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        self._buggy_builds.remember_failures()
        if self._paths:
            files.write_reports(_report(self._tests.values()), self._paths)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        tests = sorted(self._tests.values(), key=lambda test: test.nodeid)
        runs = [run for test in tests if not test.role.buggy for run in test.runs]
        if lines := list(search_summary.lines(runs, verbose=self._config.option.verbose > 0)):
            terminalreporter.write_sep("=", "harness: searches with no finding")
            terminalreporter.write_line("\n".join(lines))
        # An expected failure or a leak does not fail the job, so it is no error to GitHub either.
        guilty = {run.target for test in tests if test.failed for run in test.runs}
        annotated = [test for test in tests if test.failed or (test.role.pairs and test.runs[0].target in guilty)]
        github.annotate(_report(annotated), terminalreporter.write_line, str(self._config.rootpath))
        for path in self._paths.values():
            terminalreporter.write_sep("-", f"harness report: {path}")


def _report(tests: Iterable[_Test]) -> Report:
    results: list[Result] = []
    sides: dict[tuple[str, str, str, Outcome | None], tuple[list[int], list[int]]] = {}
    for test in sorted(tests, key=lambda test: test.nodeid):
        role = test.role
        for run in test.runs:
            for pair in role.pairs:
                sides.setdefault((run.target, *pair, role.symptom), ([], []))[not role.buggy].append(len(results))
            results.append(run)
    comparisons = [verdicts.compare(*key, results, *both) for key, both in sides.items() if all(both)]
    return Report(tuple(results), tuple(comparisons))
