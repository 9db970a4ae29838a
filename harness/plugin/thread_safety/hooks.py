"""Where the tests run: after its plain run, have each test checked against itself, and put that on its report."""

from __future__ import annotations

import time
from collections import Counter
from dataclasses import replace

import pytest

from ...agent.explorer.driver.twice.messages import SET_ASIDE, Checked, Suspect
from ...builds import spec as specs
from ...model.errors import BuildError, UsageError
from ...model.results import Result, TwiceRun
from ...model.targets import TWICE
from ...pytest_internals import runtestprotocol, timeout_settings
from ...running import starting
from ...running.runner import Options
from ...search import findings, thread_safety
from .. import inner_pytest, launching
from ..results.examined import Examined, attach
from ..watch import watching
from .allowance import Allowance

_MOST_ATTEMPTS = 3  # to repeat one race in a fresh process
_LONGEST_CHECK = 3600.0  # seconds; a check limits each of its schedules itself
_PATIENCE = 10.0  # seconds for a replay, beyond twenty times the plain run


def start(session: pytest.Session) -> None:
    option = session.config.option
    if not any(getattr(option, name, False) for name in ("setuponly", "trace", "collectonly")):
        session.config.pluginmanager.register(ThreadSafety(session), "harness-thread-safety")


def _reason_not_to(item: pytest.Item, reports: list[pytest.TestReport]) -> str:
    if item.get_closest_marker("thread_unsafe"):
        return "it is marked thread_unsafe"
    if any(report.skipped or hasattr(report, "wasxfail") for report in reports):
        return "it was skipped, or expected to fail"
    if not all(report.passed for report in reports):
        return "it does not pass in its plain run"
    if getattr(item, "harness_supervised", False):
        return "it has a search of its own"
    return "" if isinstance(item, pytest.Function) else "it is not a Python function"


class ThreadSafety:
    def __init__(self, session: pytest.Session) -> None:
        self._config, seed = session.config, session.config.option.harness_seed
        functions = [item for item in session.items if isinstance(item, pytest.Function)]
        self._suite = inner_pytest.suite_server(self._config, functions, (TWICE,))
        self._blank = thread_safety.blank_schedule(seed, starting.hash_seed(seed))
        self._allowance = Allowance(self._config, len(session.items))
        self._confirmed: set[str] = set()  # the names of races
        self._attempts: Counter[str] = Counter()
        self._errors: set[str] = set()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool:
        """The reports wait, because the check must not begin until the test's fixtures have let go."""
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        main = next((report for report in reports if report.when == "call"), reports[0])
        try:
            attach(main, self._examine(item, reports))
        finally:
            for report in reports:
                item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    def _examine(self, item: pytest.Item, reports: list[pytest.TestReport]) -> Examined:
        name, seconds = inner_pytest.name_of(item), self._allowance.for_the_next_test()
        reason = _reason_not_to(item, reports) or ("" if seconds else self._allowance.reason)
        if reason:
            return Examined(TwiceRun(name, SET_ASIDE, reason))
        began, plain = time.monotonic(), sum(report.duration for report in reports)
        try:
            if timeout_settings(item):  # Its limit was for the plain run.
                item.config.hook.pytest_timeout_cancel_timer(item=item)
            with watching.paused(item):
                return self._check(item, plain, seconds)
        except (BuildError, UsageError, OSError) as error:
            is_new = str(error) not in self._errors
            self._errors.add(str(error))
            run = TwiceRun(name, SET_ASIDE, "the harness could not run it")
            return Examined(run, error=str(error) if is_new else "")
        finally:
            self._allowance.charge(time.monotonic() - began)

    def _check(self, item: pytest.Item, plain: float, seconds: float) -> Examined:
        target = inner_pytest.target(item, (TWICE,))
        with launching.prepared(self._config, Options(timeout=_LONGEST_CHECK, suite=self._suite)) as runner:
            program, launch = runner.launcher(target, specs.parse(specs.CURRENT, runner.config))
            limit = min(2 + 60 * plain, max(4 * seconds, 1))
            checked = thread_safety.check(self._blank, program, launch, for_the_survey=limit, for_the_search=seconds)
        found = [self._confirm(target, suspect, checked, plain) for suspect in checked.suspects]
        races = tuple(name for name in map(thread_safety.name_of, checked.suspects) if name in self._confirmed)
        if checked.suspects and not races:
            checked = checked._replace(status=SET_ASIDE, reason="a fresh process did not repeat its failure")
        run = TwiceRun(target.name, checked.status, checked.reason, checked.detail, checked.schedules, races)
        return Examined(run, [result for result in found if result is not None])

    def _confirm(self, target: inner_pytest.OneTest, suspect: Suspect, checked: Checked, plain: float) -> Result | None:
        """Only a race that is new gives a result."""
        name = thread_safety.name_of(suspect)
        if name in self._confirmed or self._attempts[name] >= _MOST_ATTEMPTS:
            return None
        self._attempts[name] += 1
        if suspect.partner:
            target = replace(target, argv=(*target.argv, suspect.partner))
        timeout = round(_PATIENCE + 20 * plain)
        with launching.prepared(self._config, Options(timeout=timeout)) as runner:
            program, launch = runner.launcher(target, specs.parse(specs.CURRENT, runner.config))
            found = thread_safety.confirm(suspect, checked.schedules, self._blank, program, launch)
            if found is None:
                return None
            self._confirmed.add(name)
            return findings.keep(found, target.words, timeout, ())
