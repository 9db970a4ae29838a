"""Tell the watcher what pytest is doing, and turn what it finds into the failure of one test."""

from __future__ import annotations

import os
import shutil
import sys
import threading
from collections.abc import Generator
from typing import Any, TypeVar

import pytest

from ..watcher import exiting, messages
from ..watcher.link import Link
from ..watcher.messages import Finding, now
from . import marker, neighbours, report_log, wider_fixtures, workers

T = TypeVar("T")
_links: dict[int, Link] = {}  # by pid
_sessions: list[Watching] = []


def start(config: pytest.Config, *, everything: bool) -> None:
    if _sessions:  # this one, or one whose test runs pytest in its own process
        return
    if threading.current_thread() is not threading.main_thread():
        raise pytest.UsageError("The harness can watch pytest only on the main thread. Run it there, or do not watch.")
    if os.getpid() not in _links:
        _links[os.getpid()] = Link(workers.channel())
    _sessions.append(Watching(config, _links[os.getpid()], everything=everything))
    config.add_cleanup(_sessions.clear)
    config.pluginmanager.register(_sessions[0], "harness-watching")


def start_for_markers(session: pytest.Session) -> None:
    if any([marker.read(item, False).enabled for item in session.items]):
        start(session.config, everything=False)


class Watching:
    def __init__(self, config: pytest.Config, link: Link, *, everything: bool) -> None:
        self._config, self._link, self._everything = config, link, everything
        self.item: pytest.Item | None = None  # the running test, if it is watched
        self._armed = False  # an exception would now count as the failure of a test or a collector
        self._found: Finding | None = None  # for the next report
        self._hung_owners: set[int] = set()
        options = config.option if hasattr(config.option, "harness_background") else config.known_args_namespace
        self._background = (*config.getini("harness_background"), *(options.harness_background or ()))
        self._status = 0
        self.fixtures = wider_fixtures.WiderFixtures(link)
        link.on_interrupt = self._interrupt
        link.adopt_children()
        config.add_cleanup(self._finish)
        config.pluginmanager.register(self.fixtures, "harness-fixtures")
        config.pluginmanager.register(neighbours.Neighbours(config, link, lambda: self.item), "harness-neighbours")
        if not workers.is_worker():
            config.pluginmanager.register(report_log.ReportLog(config, link), "harness-report-log")
        self._outside_tests(messages.START_UP)

    def _outside_tests(self, step: str) -> None:
        self._link.enter(
            step if self._everything and not neighbours.is_debugging() else "",
            **{"target": "", "began": now(), "deadline": 0.0, "limit": 0.0, "despite_debugger": False},
            **{"owner": 0, "lasting": True, "test_owners": (), "background": self._background},
        )

    def pytest_configure(self, config: pytest.Config) -> None:
        workers.note_watching(config)
        if config.option.harness_leaks:
            from . import leaks

            config.pluginmanager.register(leaks.Search(self._link, self.fixtures), "harness-leak-search")
            config.pluginmanager.register(leaks.Summary(), "harness-leak-summary")

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        if self._config.pluginmanager.has_plugin("dsession"):  # each worker has a watcher of its own
            self._link.release_children()
            self._outside_tests("")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        self._outside_tests("")  # between tests, an xdist worker waits for its controller
        return (yield)

    def _finish(self) -> None:
        self._outside_tests("")
        self._link.release_children()
        if not self._link.is_alive:
            shutil.rmtree(self._link.folder, ignore_errors=True)
        elif not neighbours.is_debugging():
            exiting.watch_exit(self._link, self._status, neighbours.default_limit(self._config))

    def _interrupt(self) -> None:
        __tracebackhide__ = True
        phase = self._link.phase
        if self._armed and (finding := self._link.finding(phase.serial)):
            # The processes of the test's own fixtures stay until those have had their teardown.
            self._link.end_processes([phase.owner], self.fixtures.processes())
            self._hung_owners.update([phase.owner, *phase.test_owners])
            pytest.fail(finding.text, pytrace=False)

    def _step(self, step: str, **changes: Any) -> Generator[None, T, T]:
        """The step fails if it hung, even if it then swallowed the exception or was set free."""
        __tracebackhide__ = True
        link, outer, was_armed = self._link, self._link.phase, self._armed
        link.enter(step, **changes)
        serial = link.phase.serial
        try:
            self._armed = True
            return (yield)
        finally:
            self._armed = False
            link.enter(link.phase.step and outer.step, **{name: getattr(outer, name) for name in changes})
            self._found, self._armed = link.finding(serial), was_armed
            if self._found:
                self._hung_owners.update([changes["owner"], *outer.test_owners])

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        if not self._everything or self.item or neighbours.is_debugging():
            return (yield)
        target, owner = collector.nodeid or ".", self._link.new_number()
        report: Any = yield from self._step(messages.COLLECTION, target=target, began=now(), owner=owner)
        if found := self._take_finding(report):
            report.outcome, report.longrepr, report.result = "failed", found.text, []
            if workers.is_worker():  # xdist shows an error once only if all workers word it alike
                report.longrepr = found.summary
                report.sections.append(("harness", found.text))
            self._end_what_hung()
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        link, asked = self._link, marker.read(item, self._everything)
        watched = asked.enabled and not getattr(item, "harness_supervised", False) and link.is_alive
        self.item = item if watched else None
        owners = link.new_number(), link.new_number()
        link.enter(
            messages.REPORTING if watched and not neighbours.is_debugging() else "",
            **{"target": item.nodeid, "began": now(), "background": (*self._background, *asked.background)},
            **{"owner": owners[0], "lasting": False, "test_owners": owners},
        )
        try:
            return (yield)
        finally:
            self._end_what_hung()
            self.item = None
            self._outside_tests("")

    def _end_what_hung(self) -> None:
        if self._hung_owners:
            self._link.end_processes(self._hung_owners, self.fixtures.processes())
            self._hung_owners = set()

    def _test_step(self, step: str) -> Generator[None, None, None]:
        __tracebackhide__ = True
        phase = self._link.phase
        if not phase.step:
            return (yield)
        if step == messages.TEARDOWN and self._hung_owners and phase.deadline:
            self._link.update(deadline=now() + phase.limit)
        try:
            yield from self._step(step, owner=phase.test_owners[step == messages.CALL])
        finally:
            if self._found and not isinstance(sys.exc_info()[1], KeyboardInterrupt | pytest.exit.Exception):
                raise pytest.fail.Exception(self._found.text, pytrace=False) from None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self) -> Generator[None, None, None]:
        __tracebackhide__ = True
        return (yield from self._test_step(messages.SETUP))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        __tracebackhide__ = True
        return (yield from self._test_step(messages.CALL))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self) -> Generator[None, None, None]:
        __tracebackhide__ = True
        return (yield from self._test_step(messages.TEARDOWN))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if (found := self._take_finding(report)) and not (report.skipped and hasattr(report, "wasxfail")):
            report.outcome, report.longrepr = "failed", found.text
        return report

    def _take_finding(self, report: pytest.TestReport | pytest.CollectReport) -> Finding | None:
        found, self._found = self._found, None
        if found:
            vars(report)["harness_runs"] = found.results
        return found

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        if not self._config.pluginmanager.has_plugin("dsession"):
            self._outside_tests(messages.SESSION_FINISH)
        try:
            return (yield)
        finally:
            self._status = 0 if workers.is_worker() else int(session.exitstatus)
