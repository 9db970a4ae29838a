"""Get along with other plugins and with debuggers, whose timers, threads and prompts would mislead the watcher."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Generator
from os import listdir
from typing import Any

import pytest

from ..watcher import messages
from ..watcher.link import Link
from ..watcher.messages import now

_DEBUGGERS = ("bdb", "pdb", "pydevd", "_pydevd", "debugpy")


def is_debugging() -> bool:
    tracer = sys.gettrace()
    module = str(getattr(tracer, "__module__", "")) if tracer else ""
    monitoring = getattr(sys, "monitoring", None)
    is_monitored = monitoring is not None and monitoring.get_tool(monitoring.DEBUGGER_ID) is not None
    return is_monitored or any(part.startswith(_DEBUGGERS) for part in module.split("."))


def default_limit(config: pytest.Config) -> float:
    """pytest-timeout's, from its option, its variable or its ini setting."""
    return max(float(getattr(config, "_env_timeout", None) or 0), 0.0)


def _native_threads() -> set[int]:
    try:
        return set(map(int, listdir("/proc/self/task"))) - {thread.native_id for thread in threading.enumerate()}
    except OSError:
        return set()


class Neighbours:
    def __init__(self, config: pytest.Config, link: Link, watched: Callable[[], pytest.Item | None]) -> None:
        self._config, self._link, self._watched = config, link, watched
        self._has_watchdog = False
        self._before: set[int] | None = None
        self._only_the_call = False
        self._servers: tuple[int, ...] = ()
        self.pytest_sessionstart()

    def pytest_sessionstart(self) -> None:
        """Wherever xdist is installed, pytest-rerunfailures listens on a socket. Only xdist's workers call it."""
        modules = {one.native_id: getattr(vars(one).get("_target"), "__module__", "") for one in threading.enumerate()}
        self._servers = tuple(tid for tid, module in modules.items() if tid and module == "pytest_rerunfailures")
        self._link.update(ignored=self._servers)

    def pytest_configure(self, config: pytest.Config) -> None:
        if config.pluginmanager.has_plugin("faulthandler"):
            self._has_watchdog = float(config.getini("faulthandler_timeout") or 0) > 0

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self, item: pytest.Item, settings: Any) -> bool | None:
        """Its alarm or thread would prevent every proof, so the watcher keeps the time."""
        if item is not self._watched() or not self._link.phase.step or self._link.in_a_fork:
            return None
        self._only_the_call = settings.func_only
        despite = bool(settings.disable_debugger_detection)
        self._link.update(deadline=now() + settings.timeout, limit=float(settings.timeout), despite_debugger=despite)
        return True

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_cancel_timer(self) -> None:
        """It does this after any failure too. The teardown must still end, so that gets the full limit."""
        if self._link.phase.deadline:
            self._link.update(deadline=0.0 if self._only_the_call else now() + self._link.phase.limit)

    @pytest.hookimpl(tryfirst=True)
    def pytest_enter_pdb(self) -> None:
        if not self._link.phase.despite_debugger or self._link.phase.step == messages.REPORTING:
            self._link.enter("")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self) -> Generator[None, object, object]:
        self._before = _native_threads() if self._has_watchdog and self._watched() else None
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logstart(self) -> None:
        """faulthandler_timeout starts a thread for each test. It sleeps with a timeout, but wakes nobody."""
        if self._before is not None and len(new := _native_threads() - self._before) == 1:
            self._link.update(ignored=(*self._servers, *new))
        self._before = None

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        from ..inspection import procfs

        if reason := procfs.unavailable():
            terminalreporter.write_line(
                f"harness: no hang can be proven, because {reason}. Only a deadline (--timeout) ends a test."
            )
        if not self._link.is_alive:
            terminalreporter.write_line("harness: the watcher died, so some tests ran unwatched.", yellow=True)
