"""Run ordinary tests under chosen schedules, in forks of a second pytest."""

from __future__ import annotations

import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import pytest

from ...builds.spec import CURRENT
from ...kit import linearizability
from ...kit.outcome import Outcome
from ...model.errors import UsageError
from ...model.results import FINDINGS, Exploration, Result
from ...pytest_internals import runtestprotocol, timeout_settings, xfail
from ...reporting import text
from ...running.runner import Options
from ...search import wording
from .. import budget, inner_pytest, marker, one_search, search_parts
from ..results import collector
from ..watch import watching
from . import search_report, thread_use


def start(session: pytest.Session) -> None:
    option = session.config.option
    if any(getattr(option, name, False) for name in ("setuponly", "trace")):  # they are about this very process
        return
    exploring = Exploring(session.config)
    session.items += [another for item in session.items for another in exploring.plan(item)]
    exploring.plan_the_server(session.items)
    session.config.pluginmanager.register(exploring, "harness-exploring")


class Exploring:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._marked: dict[pytest.Item, inner_pytest.OneTest | Result] = {}  # or why it cannot be searched
        self._unmarked: set[pytest.Item] = set()
        self._raised = False  # in the latest call of a test
        self._found: dict[pytest.Item, Result] = {}

    def plan(self, item: pytest.Item) -> list[pytest.Item]:
        """Return the further items that its search needs."""
        if getattr(item, "harness_supervised", False):
            return []
        for_all = self._config.option.harness_explore
        try:
            schedules = marker.schedules(item)
        except UsageError as error:
            self._take_over(item, Result(inner_pytest.name_of(item), CURRENT, Outcome.ERROR, message=str(error)))
            return []
        if schedules is None and for_all:
            self._unmarked.add(item)
            budget.of(self._config).expect([item])
        if not schedules:
            return []
        # Whether an expected failure came is a question about the whole search.
        copies = search_parts.divide(item, for_all or schedules, divisible=not item.get_closest_marker("xfail"))
        for one in (item, *copies):
            self._take_over(one, inner_pytest.target(item))
        budget.of(self._config).expect([item, *copies], certain=True)
        return copies

    def plan_the_server(self, items: list[pytest.Item]) -> None:
        searched = [item for item in items if item in self._marked or item in self._unmarked]
        self._suite = inner_pytest.suite_server(self._config, searched)

    def _take_over(self, item: Any, target: inner_pytest.OneTest | Result) -> None:
        """The item stays what it is, so that marks and hooks still apply. Its fixtures and its body do not run here."""
        self._marked[item] = target
        item.harness_supervised = True
        item.setup = item.teardown = lambda: None
        item.runtest = partial(self._run_marked, item)

    def _run_marked(self, item: pytest.Item) -> None:
        planned = self._marked[item]
        with self._own_timekeeping(item):
            result = self._found[item] = planned if isinstance(planned, Result) else self._search(item, planned)
        if result.outcome in FINDINGS:  # for the plugins that see the report before it is settled
            pytest.fail(text.describe(result), pytrace=False)

    @contextmanager
    def _own_timekeeping(self, item: pytest.Item) -> Iterator[None]:
        """The limit is for each schedule. Afterwards it covers the teardown of the fixtures that other tests left."""
        hook, settings = self._config.hook, timeout_settings(item)
        if settings:
            hook.pytest_timeout_cancel_timer(item=item)
        with watching.paused(item):
            yield
        if settings and item in self._marked:
            hook.pytest_timeout_set_timer(item=item, settings=settings)

    def _search(self, item: pytest.Item, target: inner_pytest.OneTest, *, has_passed: bool = False) -> Result:
        option, settings = self._config.option, timeout_settings(item)
        part = search_parts.of(item) or search_parts.Part(item.nodeid, option.harness_explore)
        if xfail(item):  # or the inner pytest would swallow the finding
            target = replace(target, argv=(*target.argv[:-1], "--runxfail", target.argv[-1]))
        options = Options(
            timeout=settings and settings.timeout,
            background=watching.background(item),
            explore=part.budget,
            seed=option.harness_seed,
            lanes=part.lanes,
            is_unmarked=item in self._unmarked,
            has_passed=has_passed,
            suite=self._suite,
        )
        return one_search.run(item, target, CURRENT, options)

    def _role(self, item: pytest.Item) -> collector.Role:
        part, planned = search_parts.of(item), self._marked.get(item)
        name = planned.label if isinstance(planned, inner_pytest.OneTest) else inner_pytest.name_of(item)
        return collector.Role(target=name, build=CURRENT, search=part.whole if part else "")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        report = yield
        if call.when == "call":
            self._raised = call.excinfo is not None
        if item in self._marked and report.when == "setup" and report.passed:
            collector.attach(report, [], self._role(item))
        elif result := self._found.pop(item, None):
            search_report.settle(report, result, xfail(item))
            collector.attach(report, [result], self._role(item))
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        """Most tests have only one schedule, and a plain run tells which.

        The reports wait, because the search must not begin until the test's fixtures have let go of their resources.
        """
        if item not in self._unmarked:
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        read = partial(thread_use.read, watching.background(item), native=self._config.option.harness_native)
        before = read()
        linearizability.announce.append(thread_use.count)
        try:
            reports = runtestprotocol(item, log=False, nextitem=nextitem)
        finally:
            linearizability.announce.pop()
        call = next((report for report in reports if report.when == "call" and not report.skipped), None)
        try:
            if call and not read(before).shows_no_thread_since(before):
                self._search_after(item, call, reports[-1])
            elif call and call.passed:
                only = Exploration(1, True, seed=self._config.option.harness_seed, summary=wording.ONE_SCHEDULE)
                role = self._role(item)
                collector.attach(call, [Result(role.target, CURRENT, Outcome.PASSED, call.duration, exploration=only)])
        finally:
            for report in reports:
                item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    def _search_after(self, item: pytest.Item, call: pytest.TestReport, last: pytest.TestReport) -> None:
        began = time.monotonic()
        with self._own_timekeeping(item):
            result = self._search(item, inner_pytest.target(item), has_passed=call.passed or not self._raised)
        call.duration += time.monotonic() - began
        keeps_its_own = call.failed and result.outcome not in FINDINGS  # such as the watcher's diagnosis
        search_report.add_to_plain_run(call, result, xfail(item), raised=self._raised)
        search_report.add_property(last, result)
        if not keeps_its_own:
            collector.attach(call, [result], self._role(item))
