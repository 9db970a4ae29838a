"""Carry results from wherever a test ran to the controller, which writes one report. No disk is shared."""

from __future__ import annotations

import json
import os
import shlex
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from functools import partial

import pytest

from ... import config as configuration
from ...builds import spec as specs
from ...comparison import verdicts
from ...kit.outcome import Outcome
from ...model.errors import UsageError
from ...model.results import Report, Result
from ...reporting import document, files, github, text
from ...running.interruption import Interrupted
from ...watcher.messages import PARTIAL
from .. import search_parts
from . import examined, races, search_summary

_COLLECTOR = pytest.StashKey["Collector"]()
_LAST_FAILED = "cache/lastfailed"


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
    worker: object  # only under --dist each, where every worker runs every test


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
        self._tests: list[_Test] = []
        self._expected: dict[object, Role] = {}  # by worker
        self._sides: dict[object, list[_Test]] = {}  # of the buggy builds that have runs still to come
        self._failed_sides: list[_Test] = []
        self._interrupted: Result | None = None
        self._ledger: races.Ledger | None = None
        if getattr(config.option, "harness_thread_safety", False):
            self._ledger = races.Ledger(configuration.load(str(config.rootpath)).accepted_races)

    def take(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        if hasattr(report, "harness_runs"):
            self._take_runs(report)
        if self._ledger and isinstance(report, pytest.TestReport) and hasattr(report, examined.ATTRIBUTE):
            self._ledger.take(report, partial(self._with_own_replay, report))

    def _take_runs(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        role, runs = _role(report), [document.decode_result(run) for run in json.loads(report.harness_runs)]
        worker = getattr(report, "node", None)
        if not runs:
            self._expected[worker] = role
            return
        self._expected.pop(worker, None)
        path = self._config.rootpath / report.nodeid.partition("::")[0]
        if role.target and path.is_file():  # each worker names the file from its own folder
            target = os.path.relpath(path, self._start) + "".join(role.target.partition("::")[1:])
            runs = [replace(run, target=target) for run in runs]
        runs = [self._with_own_replay(report, run) for run in runs]
        each = self._config.getoption("dist", "no") == "each"
        test = _Test(report.nodeid, role, runs, report.failed, worker if each else None)
        if role.buggy and (complaint := self._judge_buggy_build(test)):  # before any other plugin has seen the report
            report.outcome, report.longrepr = "failed", complaint
        self._tests.append(replace(test, failed=report.failed))

    def _with_own_replay(self, report: pytest.TestReport | pytest.CollectReport, run: Result) -> Result:
        """The path is made here. The worker's is on another disk, and no worker may choose where this one writes."""
        search = run.exploration
        if not (search and search.replay_text):
            return run
        from ...search import findings, replay_file

        name = replay_file.path_for(run.target, search.replay_text)
        path, command = str(self._start / name), shlex.join(["harness", "replay", name])
        try:
            findings.store(path, search.replay_text)
        except OSError as error:
            with warnings.catch_warnings():
                warnings.simplefilter("always")  # as an error it would end the run
                warnings.warn(pytest.PytestWarning(f"{path} cannot be written: {error.strerror}"), stacklevel=1)
            return replace(run, exploration=replace(search, replay=None))
        if run.command not in ("", command) and run.command in str(report.longrepr):
            report.longrepr = str(report.longrepr).replace(run.command, command)
        return replace(run, command=command, exploration=replace(search, replay=path))

    def _judge_buggy_build(self, test: _Test) -> str:
        """One of its runs, on whichever worker, must show the symptom. If none does, the last fails for them all."""
        key, symptom = (test.runs[0].target, test.runs[0].build, test.worker), test.role.symptom
        self._sides.setdefault(key, []).append(test)
        if len(self._sides[key]) < test.role.parts:
            return ""
        side = list(_joined(self._sides.pop(key)))
        runs = [run for one in side for run in one.runs]
        shown = search_parts.worst(runs)
        if any(verdicts.shows(run, symptom) for run in runs) or shown.outcome in (Outcome.ERROR, Outcome.SKIPPED):
            return ""
        self._failed_sides += side
        expected = f"be {symptom}" if symptom else "have a finding"
        among = f" in at least one of {len(runs)} runs" if len(runs) > 1 else ""
        return f"On its buggy build the scenario must {expected}{among}.\n\n{text.describe(shown)}"

    def _remember_failures(self) -> None:
        """So that --lf repeats every run of the side and every part of a search, and not only the one that failed."""
        further = {test.nodeid for test in self._tests if test.role.search not in ("", test.nodeid)}
        failed = [test.nodeid for test in self._failed_sides]
        failed += [test.role.search for test in self._tests if test.failed and test.nodeid in further]
        if self._ledger:
            further.update(self._ledger.originals)
            failed += self._ledger.originals.values()
        if failed and (cache := getattr(self._config, "cache", None)):
            failed = [*cache.get(_LAST_FAILED, {}), *failed]
            cache.set(_LAST_FAILED, {nodeid: True for nodeid in failed if nodeid not in further})

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, report: pytest.TestReport) -> None:
        """A run that was lost must not leave the others to make a verdict."""
        if role := self._expected.pop(report.node, None):
            lost = Result(role.target, role.build, Outcome.ERROR, message=f"The run was lost: {report.longrepr}.")
            attach(report, [lost], role)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        return self._ledger.status(report) if self._ledger else None

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if excinfo.type in (KeyboardInterrupt, Interrupted):  # pytest's own stops are other subclasses
            setattr(self._config.option, PARTIAL, True)
        if isinstance(excinfo.value, Interrupted):  # a scenario's run, or a search
            self._interrupted = excinfo.value.result
            self._tests.append(_Test(excinfo.value.result.target, Role(), [excinfo.value.result], True, None))

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        self._remember_failures()
        if self._ledger:
            self._ledger.close()
            found = self._ledger.results()
            self._tests += [_Test(run.target, Role(), [run], run.outcome is not Outcome.SKIPPED, None) for run in found]
        if self._paths:
            report = replace(_report(_joined(self._tests)), partial=getattr(self._config.option, PARTIAL, False))
            accounts = sorted(self._ledger.runs, key=lambda run: run.test) if self._ledger else []
            files.write_reports(replace(report, thread_safety=tuple(accounts)), self._paths)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        tests = list(_joined(self._tests))
        runs = [run for test in tests if not test.role.buggy for run in test.runs if not run.race]
        option = self._config.option
        budget = None if self._ledger and not runs else option.harness_budget  # The ledger tells what it has cost.
        for title, lines in search_summary.sections(runs, budget, verbose=option.verbose > 0):
            terminalreporter.write_sep("=", f"harness: {title}")
            terminalreporter.write_line("\n".join(lines))
        if self._ledger and self._ledger.runs:
            terminalreporter.write_sep("=", "harness: thread safety")
            terminalreporter.write_line("\n".join(self._ledger.summary(verbose=option.verbose > 0)))
        if self._interrupted:
            terminalreporter.write_sep("=", "harness: interrupted")
            terminalreporter.write_line(text.describe(self._interrupted))
        # An expected failure or a leak does not fail the job, so it is no error to GitHub either.
        guilty = {run.target for test in tests if test.failed for run in test.runs}
        annotated = [test for test in tests if test.failed or (test.role.pairs and test.runs[0].target in guilty)]
        github.annotate(_report(annotated), terminalreporter.write_line, str(self._config.rootpath))
        for path in self._paths.values():
            terminalreporter.write_sep("-", f"harness report: {path}")


def _joined(tests: Iterable[_Test]) -> Iterator[_Test]:
    """In the order of their node ids, and with the parts of each search as one test."""
    groups: dict[object, list[_Test]] = {}
    for test in sorted(tests, key=lambda test: (test.role.search or test.nodeid, test.nodeid)):
        groups.setdefault((test.role.search, test.worker) if test.role.search else id(test), []).append(test)
    for parts in groups.values():
        test = parts[0]
        if test.role.search:
            whole = search_parts.merge([run for part in parts for run in part.runs], test.role.symptom)
            test = replace(test, nodeid=test.role.search, runs=[whole], failed=any(part.failed for part in parts))
        yield test


def _report(tests: Iterable[_Test]) -> Report:
    results: list[Result] = []
    sides: dict[tuple[str, str, str, Outcome | None], tuple[list[int], list[int]]] = {}
    for test in tests:
        role = test.role
        for run in test.runs:
            for pair in role.pairs:
                buggy, fixed = sides.setdefault((run.target, *pair, role.symptom), ([], []))
                (buggy if role.buggy else fixed).append(len(results))
            results.append(run)
    comparisons = [verdicts.compare(*key, results, *both) for key, both in sides.items() if all(both)]
    return Report(tuple(results), tuple(comparisons))
