"""On xdist's controller: hear each worker's watcher, for when the worker can no longer speak.

Every run with xdist imports this file, so the rest is loaded only once a watcher has something to say.
"""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from ...watcher.messages import FinalFailure

CHANNEL = "harness_channel"  # in a worker's input: the number of the channel that is kept for its watcher
CONTROLLER = "harness_controller"  # there too: the folder of the controller's watcher
WATCHED, WARNING = "harness_watched", "harness_warning"  # in its output


def connect(node: Any) -> None:
    plugins = node.config.pluginmanager
    if not plugins.has_plugin("harness-workers"):
        plugins.register(_Controller(node.config), "harness-workers")
    plugins.get_plugin("harness-workers").listen_to(node)


class _Controller:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._distributor: Any = config.pluginmanager.get_plugin("dsession")
        self._heard: dict[Any, str] = {}  # by worker; execnet's threads fill it
        self._channels: list[Any] = []
        self._output: dict[str, Any] = {}  # of all workers

    def listen_to(self, node: Any) -> None:
        line = node.gateway.newchannel()
        line.setcallback(lambda text: self._heard.update({node: text}))
        node.workerinput[CHANNEL] = line.id
        self._channels.append(line)

    def _failure(self, node: Any) -> FinalFailure:
        from ...watcher.messages import FinalFailure

        return FinalFailure.decode(self._heard[node])

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._output.update(getattr(node, "workeroutput", {}))
        if node in self._heard and not self._failure(node).is_in_a_test:
            from ...pytest_internals import replace_no_more_workers

            replace_no_more_workers(self._distributor)  # each would hang in the same place

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if WARNING in self._output:
            terminalreporter.write_line(self._output[WARNING], yellow=True)

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_handlecrashitem(self, report: pytest.TestReport) -> None:
        if report.node not in self._heard or not self._failure(report.node).is_in_a_test:
            return
        ours = self._failure(report.node).report()
        del self._heard[report.node]
        for name in ("longrepr", "when", "sections", "location", "harness_runs"):
            setattr(report, name, getattr(ours, name))
        session: Any = self._config.pluginmanager.get_plugin("session")
        if 0 < (self._config.option.maxfail or 0) <= session.testsfailed + 1:  # xdist does not count crashes
            self._distributor.shouldstop = f"stopping after {session.testsfailed + 1} failures"

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        """Workers exit only when they are told to. Do that first, so that a hang there still reaches the reports."""
        if WATCHED in self._output:
            self._distributor.nodemanager.teardown_nodes()
        for failure in {one.finding.summary: one for one in map(self._failure, list(self._heard))}.values():
            self._config.hook.pytest_runtest_logreport(report=failure.report())
            if session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
        return (yield)
