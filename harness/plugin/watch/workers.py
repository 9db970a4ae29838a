"""Under xdist: a line from each worker's watcher to the controller, for when the worker can no longer speak."""

from __future__ import annotations

import json
import sys
from collections.abc import Generator
from typing import Any

import pytest

from ...watcher import messages
from ...watcher.messages import Channel, failing_report

_NUMBER = "harness_channel"
_WATCHED, _DIED = "harness_watched", "harness_watcher_died"
_IN_A_TEST = (*messages.TEST_STEPS, messages.REPORTING)


def _xdist_variables() -> dict[str, Any]:
    """Those of the script that is xdist's worker. The config learns of them only once conftest.py has been loaded."""
    frame: Any = sys._getframe()
    while frame and not (frame.f_globals.get("__name__") == "__channelexec__" and "workerinput" in frame.f_globals):
        frame = frame.f_back
    return frame.f_globals if frame else {}


def is_worker() -> bool:
    return bool(_xdist_variables())


def channel() -> Channel | None:
    variables = _xdist_variables()
    if _NUMBER not in variables.get("workerinput", ()):
        return None
    gateway = variables["channel"].gateway
    io = gateway._io
    ends = (io.sock, io.sock) if hasattr(io, "sock") else (io.infile, io.outfile)
    # Over a channel of another plugin's, the controller could wake a test.
    shared = any(one is not variables["channel"] and not one.isclosed() for one in gateway._channelfactory.channels())
    return Channel(-1 if shared else ends[0].fileno(), ends[1].fileno(), variables["workerinput"][_NUMBER])


def note_watching(config: pytest.Config) -> None:
    getattr(config, "workeroutput", {})[_WATCHED] = True


def note_death(config: pytest.Config) -> None:
    getattr(config, "workeroutput", {})[_DIED] = True


def connect(node: Any) -> None:
    plugins = node.config.pluginmanager
    if not plugins.has_plugin("harness-workers"):
        plugins.register(_Controller(node.config), "harness-workers")
    plugins.get_plugin("harness-workers").listen_to(node)


class _Controller:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._words: dict[Any, dict[str, Any]] = {}  # by worker; execnet's threads fill it
        self._channels: list[Any] = []
        self._any_watched = self._any_died = False

    def listen_to(self, node: Any) -> None:
        line = node.gateway.newchannel()
        line.setcallback(lambda words: self._words.update({node: json.loads(words)}))
        node.workerinput[_NUMBER] = line.id
        self._channels.append(line)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._any_watched |= _WATCHED in getattr(node, "workeroutput", ())
        self._any_died |= _DIED in getattr(node, "workeroutput", ())
        if node in self._words and self._words[node]["step"] not in _IN_A_TEST:
            self._distributor._max_worker_restart = 0  # each replacement would hang in the same place

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._any_died:
            terminalreporter.write_line(messages.DIED, yellow=True)

    @property
    def _distributor(self) -> Any:
        return self._config.pluginmanager.get_plugin("dsession")

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_handlecrashitem(self, report: pytest.TestReport) -> None:
        if self._words.get(report.node, {}).get("step") not in _IN_A_TEST:
            return
        ours = failing_report(self._words.pop(report.node))
        for name in ("longrepr", "when", "sections", "location", "harness_runs"):
            setattr(report, name, getattr(ours, name))
        session: Any = self._config.pluginmanager.get_plugin("session")
        if 0 < (self._config.option.maxfail or 0) <= session.testsfailed + 1:  # xdist does not count crashes
            self._distributor.shouldstop = f"stopping after {session.testsfailed + 1} failures"

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        """Workers exit only when they are told to. Do that first, so that a hang there still reaches the reports."""
        if self._any_watched:
            self._distributor.nodemanager.teardown_nodes()
        for words in {words["summary"]: words for words in self._words.values()}.values():
            self._config.hook.pytest_runtest_logreport(report=failing_report(words))
            if session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
        return (yield)
