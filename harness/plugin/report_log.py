"""Keep pytest's reports on disk as they come, so that the watcher can finish a session that cannot finish itself."""

from __future__ import annotations

from json import JSONEncoder
from typing import Any

import pytest

from ..watcher.link import Link
from ..watcher.messages import now

_encode = JSONEncoder(default=str, skipkeys=True).encode
_OPTIONS = ("xmlpath", "junitprefix", "tbstyle", "reportchars", "showcapture", "verbose", "color", "no_summary")
_SETTINGS = ("suite_name", "logging", "log_passing_tests", "duration_report", "family")


class ReportLog:
    def __init__(self, config: pytest.Config, link: Link) -> None:
        self._config, self._link, self._began = config, link, now()
        link.reports.truncate(0)
        self._describe_session(config.known_args_namespace)

    def pytest_configure(self, config: pytest.Config) -> None:
        self._describe_session(config.option)

    def _describe_session(self, options: Any) -> None:
        config, plugins = self._config, self._config.pluginmanager
        settings = [f"junit_{name}" for name in _SETTINGS] * plugins.has_plugin("junitxml")
        settings += ["cache_dir"] * plugins.has_plugin("cacheprovider")
        wanted = {k: v for k, v in vars(options).items() if k in _OPTIONS or k.startswith("harness_")}
        self._link.send(
            "session",
            began=self._began,
            start=str(config.invocation_params.dir),
            root=str(config.rootpath),
            options=_encode({name: value for name, value in wanted.items() if isinstance(value, str | int)}),
            settings={name: str(config.getini(name)) for name in settings},
        )

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        if self._link.in_a_fork:
            return
        data = self._config.hook.pytest_report_to_serializable(config=self._config, report=report)
        data.pop("node", None)  # xdist's worker
        try:
            line = _encode(data)
        except (ValueError, RecursionError):  # a recorded property that contains itself
            line = _encode({**data, "user_properties": []})
        self._link.reports.write(line.encode() + b"\n")

    @pytest.hookimpl(trylast=True)
    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self.pytest_runtest_logreport(report)
