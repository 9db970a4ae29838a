"""What the search of an ordinary test makes of pytest's report on it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pytest

from ...kit.outcome import Outcome
from ...model.results import FINDINGS, Result
from ...pytest_internals import Xfail
from ...reporting import text

_XFAILED = "xfailed:"  # how the explorer words the skip of a test that gave itself up


def settle(report: pytest.TestReport, result: Result, xfail: Xfail | None) -> None:
    """The search alone decides."""
    vars(report).pop("wasxfail", None)
    report.outcome, report.longrepr = "failed", text.describe(result)
    if result.outcome is Outcome.ERROR:
        report.when = "setup"  # which is how pytest and JUnit tell an error from a failure
    elif result.outcome is Outcome.SKIPPED:
        path, line, _ = report.location
        report.outcome, report.longrepr = "skipped", (path, (line or 0) + 1, f"Skipped: {result.message}")
        if result.message.startswith(_XFAILED):
            report.wasxfail = result.message.removeprefix(_XFAILED).strip()
    elif result.outcome is Outcome.PASSED and xfail and xfail.strict:
        report.longrepr = f"[XPASS(strict)] {xfail.reason}\n\n{report.longrepr}"
    elif result.outcome is Outcome.PASSED:
        report.outcome, report.longrepr = "passed", None
        if xfail:
            report.wasxfail = xfail.reason
    elif xfail and _is_expected(result, xfail.raises):
        report.outcome, report.wasxfail = "skipped", xfail.reason


def add_to_plain_run(report: pytest.TestReport, result: Result, xfail: Xfail | None, *, raised: bool) -> None:
    """The test has also run as usual. No search takes back a failure of that run."""
    if result.outcome not in FINDINGS:
        return
    passed_unexpectedly = xfail and xfail.strict and not raised
    if report.failed and not passed_unexpectedly:
        report.longrepr = f"{report.longreprtext}\n\nUnder chosen schedules:\n\n{text.describe(result)}"
    else:
        settle(report, result, xfail)


def add_property(teardown: pytest.TestReport, result: Result) -> None:
    """JUnit XML shows a pass either way, so this says that the test is timing-sensitive, or was not searched."""
    search = result.exploration
    if search and search.least_delay:
        teardown.user_properties.append(("harness", f"{search.summary} Run again: {result.command}"))
    elif result.outcome is Outcome.SKIPPED:
        teardown.user_properties.append(("harness", result.message))


def _is_expected(result: Result, raises: Any) -> bool:
    """The exception was raised in another process, so only its name is known."""
    if raises is None:
        return True
    if result.outcome is not Outcome.FAILED or not result.failures:
        return False
    return result.failures[0].kind in _names(getattr(raises, "expected_exceptions", raises))


def _names(kinds: Any) -> Iterator[str]:
    for kind in kinds if isinstance(kinds, tuple | list) else [kinds]:
        if isinstance(kind, type):
            yield kind.__name__
            yield from _names(type.__subclasses__(kind))
