"""Tell the watcher of each step of a test or a collector, and turn what it finds into that step's failure."""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any

import pytest

from ... import pytest_internals
from ...watcher.messages import CALL, COLLECTION, REPORTING, SETUP, TEARDOWN, Finding, Subject, now
from ..marker import Asked
from . import other_tools
from .link import Link
from .wider_fixtures import WiderFixtures


def _watched(step: str) -> Callable[[Steps], Generator[None, None, None]]:
    """The step fails if it hung, even if it then swallowed the exception or was set free."""

    @pytest.hookimpl(wrapper=True)
    def hook(self: Steps) -> Generator[None, None, None]:
        __tracebackhide__ = True
        link = self.link
        if step == CALL and link.subject.test_owners:
            link.hand_to(link.subject.test_owners[1])
        if not link.step:
            return (yield)
        if self.hung_owners and link.deadline:
            link.allow(link.limit)
        outer = link.step
        link.enter(step)
        serial = link.serial
        try:
            self.armed = True
            return (yield)
        finally:
            self.armed = False
            if step == CALL:  # the signal may have reached the test's processes too, and so have ended the test
                link.stop_if_terminated()
            if link.was_looked_at and not isinstance(sys.exc_info()[1], KeyboardInterrupt):
                link.was_looked_at = False  # the test has dealt with it
            link.enter(link.step and outer)  # a debugger may have taken over
            if found := link.finding(serial):
                self.note(found)
                if not isinstance(sys.exc_info()[1], KeyboardInterrupt | pytest.exit.Exception):
                    raise pytest.fail.Exception(found.text, pytrace=False) from None

    return hook


class Steps:
    def __init__(self, config: pytest.Config, link: Link, fixtures: WiderFixtures, *, everything: bool) -> None:
        self._config, self.link, self._fixtures = config, link, fixtures
        self.is_worker = bool(pytest_internals.worker_variables())
        self.background: tuple[str, ...] = ()
        self.asked: dict[pytest.Item, Asked] = {}
        self._default = Asked(everything)
        self.servers: tuple[int, ...] = ()
        self.item: pytest.Item | None = None  # the running test, if it is watched
        self.armed = False  # an exception would now count as the failure of a test or a collector
        self.hung_owners: set[int] = set()
        self._reporter = _FindingReporter()
        link.on_interrupt = self._interrupt

    def _interrupt(self) -> None:
        __tracebackhide__ = True
        link = self.link
        if self.armed and (finding := link.finding(link.serial)):
            # The processes of the test's own fixtures stay until those have had their teardown.
            link.end_processes([link.owner], self._fixtures.processes())
            self.hung_owners.add(link.owner)
            pytest.fail(finding.text, pytrace=False)

    @pytest.hookimpl(trylast=True)
    def pytest_exception_interact(self) -> None:
        """A subtest swallows the exception that was to end its test. This hook is called as the subtest is left."""
        __tracebackhide__ = True
        self._interrupt()

    def note(self, found: Finding) -> None:
        self.hung_owners.update(self.link.subject.test_owners)
        self._reporter.found = found
        if not self._config.pluginmanager.is_registered(self._reporter):  # a run without hangs saves a hook
            self._config.pluginmanager.register(self._reporter, "harness-wording")

    def _end_what_hung(self) -> None:
        self.link.end_processes(self.hung_owners, self._fixtures.processes())
        self.hung_owners = set()

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        link = self.link
        if not link.step or link.subject.test_owners or other_tools.is_debugging():
            return (yield)
        outer, outer_subject, was_armed = link.step, link.subject, self.armed  # collectors nest
        link.hand_to(link.new_number())
        link.describe(outer_subject._replace(target=collector.nodeid or ".", began=now(), owner=link.owner))
        link.enter(COLLECTION)
        serial = link.serial
        try:
            self.armed = True
            report = yield
        finally:
            self.armed = False
            link.enter(link.step and outer)
            found, self.armed = link.finding(serial), was_armed
            link.describe(outer_subject)
            link.hand_to(outer_subject.owner)
        if found:
            report.outcome, report.longrepr, report.result = "failed", found.text, []
            report.harness_runs = found.results
            if self.is_worker:  # xdist shows an error once only if all workers word it alike
                report.longrepr = found.summary
                report.sections.append(("harness", found.text))
            self._end_what_hung()
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        link, asked = self.link, self.asked.get(item, self._default)
        watched = asked.enabled and not getattr(item, "harness_supervised", False) and link.is_alive
        self.item = item if watched else None
        owners = link.new_number(), link.new_number()
        link.describe(Subject(item.nodeid, now(), owners[1], owners, self.background + asked.background, self.servers))
        link.hand_to(owners[0])
        link.handlers.renew()
        link.enter(REPORTING if watched and not other_tools.is_debugging() else "")
        try:
            return (yield)
        finally:
            self._stop_watching()

    def _stop_watching(self) -> None:
        self.link.enter("")
        self.link.allow(0.0)
        self.item = None
        if self.hung_owners:
            self._end_what_hung()

    @contextmanager
    def paused(self, item: pytest.Item) -> Iterator[None]:
        """What is left of the item afterwards is watched, supervised or not: it may tear down wider fixtures."""
        link = self.link
        self._stop_watching()
        yield
        if self.asked.get(item, self._default).enabled and link.is_alive and not other_tools.is_debugging():
            self.item = item
            link.describe(link.subject._replace(began=now()))  # the runner's threads are no part of a diagnosis
            link.enter(REPORTING)

    pytest_runtest_setup = _watched(SETUP)
    pytest_runtest_call = _watched(CALL)
    pytest_runtest_teardown = _watched(TEARDOWN)


class _FindingReporter:
    found: Finding | None = None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        found, self.found = self.found, None
        if found:
            vars(report)["harness_runs"] = found.results
            if not (report.skipped and hasattr(report, "wasxfail")):
                report.outcome, report.longrepr = "failed", found.text
        return report
