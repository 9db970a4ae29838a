"""A plugin for a pytest that is the target: its output depends on too many options to be read. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
import re

from . import journal, protocol

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MISSING = re.compile(protocol.MISSING_IMPORT)
_NO_FIXTURE = re.compile(r"^E +(fixture '.+' not found)$", re.MULTILINE)
_VARIABLE = "PYTEST_PLUGINS"
_users_plugins = os.environ.get(_VARIABLE)


def install() -> None:
    os.environ[_VARIABLE] = ",".join(filter(None, [_users_plugins, __name__]))


def pytest_addoption() -> None:
    """It is loaded. Workers report to this process, and a pytest that a test starts is that test's business."""
    os.environ.pop(_VARIABLE, None)
    if _users_plugins is not None:
        os.environ[_VARIABLE] = _users_plugins


def pytest_runtest_logstart(nodeid: str) -> None:
    journal.write("test", name=str(nodeid), state="running", obstacle="")


def _obstacle(report: Any) -> str:
    """What the build lacks, if that is why the test failed."""
    missing = _MISSING.match(getattr(getattr(report.longrepr, "reprcrash", None), "message", ""))
    no_fixture = _NO_FIXTURE.search(report.longreprtext) if report.when == "setup" else None
    return missing.group() if missing else f"In {report.nodeid}: {no_fixture.group(1)}" if no_fixture else ""


def pytest_runtest_logreport(report: Any) -> None:
    if report.when == "call" or not report.passed:
        obstacle = _obstacle(report) if report.failed else ""
        journal.write("test", name=str(report.nodeid), state=str(report.outcome), obstacle=obstacle)
