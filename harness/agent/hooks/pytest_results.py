"""A plugin for a pytest that is the target: its output depends on too many options to be read. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os

from ..recording.journal import write  # bound now, because the explorer replaces it
from ..wire import records
from . import subtests

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Generator

_VARIABLE = "PYTEST_PLUGINS"
_users_plugins = os.environ.get(_VARIABLE)
_in_a_worker = False
_INSTALL_IN_A_WORKER = f"""
import sys
if "_harness_agent" in sys.modules:  # not on another machine
    import {__name__} as plugin
    plugin.install(in_a_worker=True)
"""


def install(*, in_a_worker: bool = False) -> None:
    global _in_a_worker
    _in_a_worker = in_a_worker
    os.environ[_VARIABLE] = ",".join(filter(None, [_users_plugins, __name__]))


def _hook(**options: bool) -> Callable[[Any], Any]:
    """`pytest.hookimpl`, which cannot be imported this early."""

    def mark(function: Any) -> Any:
        function.pytest_impl = options
        return function

    return mark


def pytest_addoption() -> None:
    """It is loaded. A pytest that a test starts is that test's business."""
    os.environ.pop(_VARIABLE, None)
    if _users_plugins is not None:
        os.environ[_VARIABLE] = _users_plugins


@_hook(optionalhook=True)
def pytest_xdist_newgateway(gateway: Any) -> None:
    """Only the worker has a test's exception. It adds what that means to the report, which it sends here."""
    gateway.remote_exec(_INSTALL_IN_A_WORKER).waitclose()


def pytest_runtest_logstart(nodeid: str) -> None:
    if not _in_a_worker:
        write(records.TestState(name=str(nodeid), state="running"))


@_hook(hookwrapper=True)
def pytest_runtest_makereport(call: Any) -> Generator[None, Any, None]:
    made = yield
    if call.excinfo is None or made.excinfo is not None:
        return
    from ..recording.failures import obstacle

    report, error = made.get_result(), call.excinfo.value
    if report.when == "setup" and type(error).__name__ == "FixtureLookupError":
        report.harness_obstacle = f"In {report.nodeid}: fixture {error.argname!r} not found"
    else:
        report.harness_obstacle = obstacle(error)


def _described(subtest: Any) -> str:
    message = "" if subtest.msg is None else f"[{subtest.msg}]"
    values = ", ".join(f"{name}={value}" for name, value in subtest.kwargs.items())
    return f"{message} ({values})".lstrip() if values or not message else message


def pytest_runtest_logreport(report: Any) -> None:
    if not _in_a_worker and (report.when == "call" or not report.passed):
        obstacle = getattr(report, "harness_obstacle", "") if report.failed else ""
        test, state, context = str(report.nodeid), str(report.outcome), getattr(report, "context", None)
        if hasattr(context, "kwargs"):
            subtests.record(test, _described(context), state, obstacle)
        else:
            write(records.TestState(name=test, state=state, obstacle=obstacle))
