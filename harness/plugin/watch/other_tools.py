"""Get along with other plugins and with debuggers, whose timers, threads and prompts would mislead the watcher."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Generator
from os import listdir
from typing import Any

import pytest

from ...inspection.linux.support import unavailable
from ...watcher import messages
from .link import Link

_DEBUGGERS = ("bdb", "pdb", "pydevd", "_pydevd", "debugpy")
_MONITORING = getattr(sys, "monitoring", None)


def is_debugging() -> bool:
    if _MONITORING and _MONITORING.get_tool(_MONITORING.DEBUGGER_ID) is not None:
        return True
    tracer = sys.gettrace()
    parts = str(getattr(tracer, "__module__", "")).split(".") if tracer else ()
    return bool(parts) and any(part.startswith(_DEBUGGERS) for part in parts)


def _native_threads() -> set[int]:
    try:
        return set(map(int, listdir("/proc/self/task"))) - {thread.native_id for thread in threading.enumerate()}
    except OSError:
        return set()


def server_threads() -> tuple[int, ...]:
    """Wherever xdist is installed, pytest-rerunfailures listens on a socket. Only xdist's workers call it."""
    modules = {one.native_id: getattr(vars(one).get("_target"), "__module__", "") for one in threading.enumerate()}
    return tuple(tid for tid, module in modules.items() if tid and module == "pytest_rerunfailures")


class _Watchdog:
    """faulthandler_timeout starts a thread for each test. It sleeps with a timeout, but wakes nobody."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._before: set[int] = set()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self) -> Generator[None, object, object]:
        self._before = _native_threads()
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logstart(self) -> None:
        link, now_there = self._link, _native_threads()
        if link.step and len(new := now_there - self._before) == 1:
            link.describe(link.subject._replace(ignored=(*link.subject.ignored, *new)))
        self._before = now_there


class OtherTools:
    def __init__(self, link: Link, watched: Callable[[], pytest.Item | None]) -> None:
        self._link, self._watched = link, watched
        self._only_the_call = self._keeps_the_deadline = False
        self._timed: tuple[pytest.Item, Any] | None = None  # the test whose time the watcher keeps, and its settings
        link.on_loss = self._hand_back_the_deadline

    def _hand_back_the_deadline(self) -> None:
        timed, self._timed = self._timed, None
        if timed and self._link.deadline and self._link.step:
            item, settings = timed
            left = max(round(self._link.deadline - messages.now(), 2), 0.01)
            item.config.hook.pytest_timeout_set_timer(item=item, settings=settings._replace(timeout=left))

    def pytest_configure(self, config: pytest.Config) -> None:
        if config.pluginmanager.has_plugin("faulthandler") and float(config.getini("faulthandler_timeout") or 0) > 0:
            config.pluginmanager.register(_Watchdog(self._link), "harness-watchdog")

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self, item: pytest.Item, settings: Any) -> bool | None:
        """Its alarm or thread would prevent every proof, so the watcher keeps the time."""
        link = self._link
        if item is not self._watched() or not link.step or link.in_a_fork or not link.is_alive:
            return None
        self._only_the_call = settings.func_only
        if settings.disable_debugger_detection:
            link.describe(link.subject._replace(despite_debugger=True))
        link.allow(float(settings.timeout))
        self._timed = item, settings
        if not link.is_alive:  # its signal came a moment too early
            self._hand_back_the_deadline()
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_exception_interact(self) -> Generator[None, object, object]:
        """A failure that is reported in the middle of a step is a subtest's, and the step goes on."""
        self._keeps_the_deadline = self._link.step in messages.TEST_STEPS
        try:
            return (yield)
        finally:
            self._keeps_the_deadline = False

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_cancel_timer(self) -> None:
        """It does this after any failure too. The teardown must still end, so that gets the full limit."""
        if self._link.deadline and not self._keeps_the_deadline:
            self._link.allow(0.0 if self._only_the_call else self._link.limit)

    @pytest.hookimpl(tryfirst=True)
    def pytest_enter_pdb(self) -> None:
        if not self._link.subject.despite_debugger or self._link.step == messages.REPORTING:
            self._link.enter("")

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if reason := unavailable():
            terminalreporter.write_line(
                f"harness: no hang can be proven, because {reason}. Only a deadline (--timeout) ends a test."
            )
        if self._link.has_lost_a_watcher:
            terminalreporter.write_line(messages.DIED, yellow=True)
