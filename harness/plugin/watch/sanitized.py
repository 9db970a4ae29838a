"""In a pytest that has a sanitizer loaded, fail the test during which it reports.

The sanitizer's text is not redirected as under `harness run`: an error that ends this process would take it along.
"""

from __future__ import annotations

import os
from collections.abc import Generator
from contextlib import suppress
from io import FileIO

import pytest

from ...agent.recording import sanitizer_logs
from ...builds.spec import CURRENT
from ...kit.outcome import Outcome
from ...model.results import Result
from ...reporting import text
from ...running import sanitizers
from ..results.collector import attach
from .link import Link


class Sanitized:
    def __init__(self, link: Link, variable: str) -> None:
        self._link, path = link, sanitizer_logs.wanted_path(os.environ.get(variable, ""))
        self._log, self._position = path and f"{path}.{link.pid}", 0
        self._newly_logged()  # an earlier process may have had this id

    def _newly_logged(self) -> str:
        with suppress(OSError), FileIO(self._log) as file:
            if file.seek(0, os.SEEK_END) < self._position:  # the sanitizer has begun it anew
                self._position = 0
            file.seek(self._position)
            data = file.readall()
            self._position += len(data)
            return data.decode(errors="replace")
        return ""

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        captured = "".join(content for _, content in report.get_sections(f"Captured stderr {report.when}"))
        found = sanitizers.reports_in(self._newly_logged() + captured, self._link.pid)
        failures = tuple(failure for failure in found if failure.frames)
        if failures and not report.failed and not hasattr(report, "harness_runs"):
            message, command = failures[0].headline, self._link.settings.run_again(self._link.subject)
            result = Result(
                report.nodeid, CURRENT, Outcome.FAILED, report.duration, message, failures=failures, command=command
            )
            vars(report).pop("wasxfail", None)
            report.outcome, report.longrepr = "failed", text.describe(result)
            attach(report, [result])
        return report
