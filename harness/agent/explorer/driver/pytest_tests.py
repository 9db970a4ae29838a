"""pytest's tests as a program. Collection happens once; every schedule sets up and tears down all its fixtures."""

from __future__ import annotations

import os
import sys
from _thread import get_ident
from unittest import SkipTest

import pytest

from ...hooks import pytest_results, threads
from ...recording import journal
from ..core.scheduler import controlled
from .programs import Program

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Iterator, Sequence

# What would start other processes, run a test again, or write the reports of the pytest that asked for this search.
_SWITCHED_OFF: dict[str, object] = {
    **dict.fromkeys(["xmlpath", "htmlpath", "report_log", "pastebin", "allure_report_dir"]),
    **dict.fromkeys(["usepdb", "trace", "distload", "looponfail", "json_report", "lf", "stepwise"], False),
    **dict.fromkeys(["numprocesses", "reruns"], 0),
    "capture": "no",
    "dist": "no",
    "tx": [],
    "cov_source": [],
    "log_file": os.devnull,
}


def _switch_off(options: Any) -> None:
    vars(options).update({name: off for name, off in _SWITCHED_OFF.items() if hasattr(options, name)})


def _keep_rerunfailures_from_listening() -> None:
    """Beside xdist, that plugin starts a thread for the workers to call, and a process with a thread cannot be forked.

    Switching xdist off would stop it too, but a project may use xdist's options, markers, fixtures and hooks.
    """
    plugin = sys.modules.get("pytest_rerunfailures")
    if plugin is not None:
        vars(plugin)["HAS_PYTEST_HANDLECRASHITEM"] = False


def _set_quiet(quiet: int) -> None:
    me = controlled.get(get_ident())
    if me is not None:
        me.quiet = quiet


class Tests(Program):
    def __init__(self, arguments: list[str]) -> None:
        scratch = os.path.join(journal.folder, "pytest")
        own = [f"--basetemp={scratch}", "-o", f"cache_dir={scratch}-cache"]
        own += ["-o", "faulthandler_timeout=0"]  # its thread would be outside our control
        self._typed, self._arguments = arguments, [*arguments, *own]
        self._then: Callable[[], None] | None = None
        self._session: Any = None
        self._selected: Sequence[Any] = ()
        self._by_name: dict[str, Any] = {}
        self._passed = False
        self._interruption: BaseException | None = None
        self._excuse = ""  # of the first test that was skipped, or failed as expected
        os.environ["HARNESS_EXPLORING"] = "1"
        sys.argv[:] = ["pytest", *arguments]
        sys.path.append(os.getcwd())

    def prepare(self, then: Callable[[], None]) -> None:
        self._then = then
        pytest.main(self._arguments, plugins=[self])

    def names(self) -> list[str]:
        """Of the collected tests, as on the command line."""
        for item in self._session.items:
            path = os.path.relpath(getattr(item, "path", None) or str(item.fspath))  # `path` came with pytest 7
            self._by_name[f"{path}::{item.nodeid.partition('::')[2]}"] = item
        return list(self._by_name)

    def select(self, names: Sequence[str]) -> None:
        self._selected = [self._by_name[name] for name in names]

    def run_tests(self, items: Sequence[Any]) -> None:
        for item, following in zip(items, [*items[1:], None]):
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)

    def run(self) -> None:
        if self._session is None:
            status = int(pytest.main(self._arguments, plugins=[self]))
        else:
            self.run_tests(self._selected)
            status = int(bool(self._session.testsfailed))
        if self._interruption is not None:
            raise self._interruption
        if status:
            sys.exit(status)
        if not self._passed:
            raise SkipTest(self._excuse or "no test ran")

    def pytest_addoption(self, parser: Any, pluginmanager: Any) -> None:
        """A strict pytest refuses the settings that we override unless they are known, also with their plugins off."""
        for plugin, setting in (("cacheprovider", "cache_dir"), ("faulthandler", "faulthandler_timeout")):
            if not pluginmanager.has_plugin(plugin):
                parser.addini(setting, "unused")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Iterator[None]:
        """pytest-cov starts this early."""
        _switch_off(early_config.known_args_namespace)
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Iterator[None]:
        _switch_off(config.option)
        _keep_rerunfailures_from_listening()
        # A folder in addopts would add all its tests to the ones that were named.
        config.args[:] = [word for word in config.args if word in self._typed] or config.args
        yield

    def pytest_configure(self, config: Any) -> None:
        """The build need not have the harness's plugin."""
        for marker in ("explore", "harness_watch", "thread_unsafe"):
            config.addinivalue_line("markers", marker)

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self) -> bool:
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool | None:
        if self._then is None:
            return None
        if session.items and not session.testsfailed:
            self._session, self._selected = session, session.items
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
        pytest_results.pytest_runtest_logreport(report)
        self._passed |= report.when == "call" and report.passed
        if report.skipped and not self._excuse:
            expected = getattr(report, "wasxfail", None)
            reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else "skipped"
            self._excuse = reason.replace("Skipped: ", "", 1) if expected is None else f"xfailed: {expected}"

    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        """pytest also calls this for its own reasons to stop, which are subclasses."""
        if excinfo.type is KeyboardInterrupt:
            self._interruption = excinfo.value

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        if call.when == "collect":
            return
        if isinstance(call.excinfo.value, pytest.FixtureLookupError):  # the test could not start
            call.excinfo.value.harness_outcome = "error"  # type: ignore[attr-defined]
        elif "doctest" not in call.excinfo.type.__module__:  # only pytest can word those
            node.config.option.tbstyle = "no"  # the harness shows the exception, above the story
        threads.record_exception(call.excinfo.value)
