"""Give each test a second item, which runs it twice at once. These come last, so that no plain run is disturbed."""

from __future__ import annotations

import time
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from ... import pytest_internals
from ..results import examined
from .checking import Checker, Plain

_SUFFIX = "twice"


def start(session: pytest.Session) -> None:
    if any(getattr(session.config.option, name, False) for name in ("setuponly", "trace", "collectonly")):
        return
    checks = [CheckItem.of(item) for item in session.items]
    session.config.pluginmanager.register(_Hooks(session), "harness-thread-safety")
    session.items += checks


class CheckItem(pytest.Item):
    harness_supervised = True  # The runner watches it, so --harness-watch must not.

    original: pytest.Item
    is_last = True  # for now; a plain test may follow on an xdist worker
    examined: examined.Examined | None = None

    @classmethod
    def of(cls, item: pytest.Item) -> CheckItem:
        """Its parent is the session, so nothing is set up for it."""
        name = f"{item.name[:-1]}-{_SUFFIX}]" if item.name.endswith("]") else f"{item.name}[{_SUFFIX}]"
        before, _, group = item.nodeid.rpartition(item.name)  # --dist loadgroup appends @GROUP
        check = cls.from_parent(item.session, name=name, path=item.path, nodeid=before + name + group)
        check.original = item
        return check

    def reportinfo(self) -> tuple[Path, int | None, str]:
        _, line, name = self.original.location
        return self.path, line, name.removesuffix(self.original.name) + self.name

    def runtest(self) -> None:
        hooks: Any = self.config.pluginmanager.getplugin("harness-thread-safety")
        self.examined = hooks.check(self)


class _Hooks:
    def __init__(self, session: pytest.Session) -> None:
        self._checker = Checker(session.config, list(session.items))
        self._plain: dict[str, Plain] = {}  # by node id, for the tests that this process has run

    def check(self, item: CheckItem) -> examined.Examined:
        return self._checker.examine(item.original, self._plain.get(item.original.nodeid), is_last=item.is_last)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> Generator[None, Any, Any]:
        if isinstance(item, CheckItem):
            item.is_last = not isinstance(nextitem, CheckItem)
            return (yield)
        began = time.monotonic()
        try:
            return (yield)
        finally:
            self._checker.allowance.note_a_plain_run(time.monotonic() - began)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item, nextitem: pytest.Item | None) -> None:
        """A check sets up its own copy of a session's fixture, which may want the same port or database."""
        if isinstance(nextitem, CheckItem) and not isinstance(item, CheckItem):
            pytest_internals.tear_down_everything(item.session)

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self, item: pytest.Item) -> bool | None:
        """A check limits each of its schedules itself."""
        return True if isinstance(item, CheckItem) else None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if not isinstance(item, CheckItem):
            self._plain[item.nodeid] = self._plain.get(item.nodeid, Plain()).with_report(report)
        elif report.when == "call" and item.examined is not None:
            examined.attach(report, item.examined)
        return report
