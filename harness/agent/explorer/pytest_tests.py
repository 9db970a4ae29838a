"""pytest's tests as a program. Collection happens once; every schedule sets up and tears down all its fixtures."""

from __future__ import annotations

import os
import sys
from _thread import get_ident
from unittest import SkipTest

import pytest

from .. import journal, threads
from .programs import Program
from .tasks import controlled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Iterator

# What would start other processes, or write the reports of the pytest that asked for this search.
_SWITCHED_OFF = {"numprocesses": 0, "dist": "no", "tx": [], "xmlpath": None, "usepdb": False, "trace": False}


def _set_quiet(quiet: int) -> None:
    me = controlled.get(get_ident())
    if me is not None:
        me.quiet = quiet


class Tests(Program):
    def __init__(self, arguments: list[str]) -> None:
        scratch = os.path.join(journal.folder, "pytest")
        own = ["--capture=no", f"--basetemp={scratch}", "-o", f"cache_dir={scratch}-cache"]
        self._arguments = [*arguments, *own]
        self._then: Callable[[], None] | None = None
        self._session: Any = None
        self._passed = False
        os.environ["HARNESS_EXPLORING"] = "1"
        sys.argv[:] = ["pytest", *arguments]
        sys.path.append(os.getcwd())

    def prepare(self, then: Callable[[], None]) -> None:
        self._then = then
        pytest.main(self._arguments, plugins=[self])

    def run(self) -> None:
        if self._session is None:
            sys.exit(int(pytest.main(self._arguments, plugins=[self])))
        items = self._session.items
        for item, following in zip(items, [*items[1:], None]):
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        if self._session.testsfailed:
            sys.exit(1)
        if not self._passed:
            raise SkipTest("every test was skipped")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Iterator[None]:
        vars(config.option).update({name: off for name, off in _SWITCHED_OFF.items() if hasattr(config.option, name)})
        yield

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self) -> bool:
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool | None:
        if self._then is None:
            return None
        if session.items and not session.testsfailed:
            self._session = session
            self._then()
        return True

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Iterator[None]:
        """What pytest does between the phases has no switch points."""
        _set_quiet(0)
        yield
        _set_quiet(1)

    pytest_runtest_setup = pytest_runtest_teardown = pytest_runtest_call

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._passed |= report.when == "call" and (report.passed or hasattr(report, "wasxfail"))

    def pytest_exception_interact(self, call: Any) -> None:
        if call.when != "collect":
            threads.record_exception(call.excinfo.value)
