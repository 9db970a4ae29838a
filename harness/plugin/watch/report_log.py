"""Keep pytest's reports on disk as they come, so that the watcher can finish a session that cannot finish itself."""

from __future__ import annotations

from json import JSONEncoder
from marshal import dumps
from typing import Any

import pytest

from ...watcher.messages import Session, now
from .link import Link

_encode = JSONEncoder(default=str, skipkeys=True).encode
_OPTIONS = ("junitprefix", "tbstyle", "reportchars", "showcapture", "verbose", "color", "no_summary")
_FILES = ("xmlpath", "harness_json", "harness_html", "harness_markdown")
_EXTRAS = frozenset(["wasxfail", "harness_runs"])
_SETTINGS = ("suite_name", "logging", "log_passing_tests", "duration_report", "family")


def _in_short(report: pytest.TestReport | pytest.CollectReport) -> bytes:
    if type(report) is not pytest.TestReport or report.outcome != "passed" or not _EXTRAS.isdisjoint(vars(report)):
        return b""
    if report.sections or report.user_properties:
        return b""
    try:
        return dumps((report.nodeid, report.location, report.when, report.duration))
    except ValueError:  # a plugin's own types
        return b""


class ReportLog:
    def __init__(self, config: pytest.Config, link: Link) -> None:
        self._config, self._link, self._began = config, link, now()
        self._unwritten = b""
        link.reports.truncate(0)
        self._describe_session(config.known_args_namespace)

    def pytest_configure(self, config: pytest.Config) -> None:
        self._describe_session(config.option)

    def _describe_session(self, options: Any) -> None:
        config, plugins = self._config, self._config.pluginmanager
        settings = [f"junit_{name}" for name in _SETTINGS] if plugins.has_plugin("junitxml") else []
        arguments = ["--rootdir", str(config.rootpath)]
        if plugins.has_plugin("cacheprovider"):
            settings.append("cache_dir")
        else:
            arguments.append("-pno:cacheprovider")
        arguments += [f"--override-ini={name}={config.getini(name)}" for name in settings]
        wanted = {k: v for k, v in vars(options).items() if k in _OPTIONS + _FILES and type(v) in (str, int, bool)}
        self._link.send(Session(self._began, str(config.invocation_params.dir), arguments, wanted))

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        """Most reports are plain passes, which get a short form. Those of setup and teardown can even wait."""
        if self._link.in_a_fork:
            return
        short = _in_short(report)
        self._unwritten += short or dumps(self._in_full(report))
        if short and report.when != "call":
            return
        self._link.reports.write(self._unwritten)
        self._unwritten = b""

    def _in_full(self, report: pytest.TestReport | pytest.CollectReport) -> str:
        data = self._config.hook.pytest_report_to_serializable(config=self._config, report=report)
        data.pop("node", None)  # xdist's worker
        try:
            return _encode(data)
        except (ValueError, RecursionError):  # a recorded property that contains itself
            return _encode({**data, "user_properties": []})

    @pytest.hookimpl(trylast=True)
    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self.pytest_runtest_logreport(report)
