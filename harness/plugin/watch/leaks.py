"""--harness-leaks: find the threads and processes that each test leaves behind, and where they were started."""

from __future__ import annotations

import gc
import json
import sys
import time
from collections.abc import Generator, Iterator

import pytest

from ...builds.spec import CURRENT
from ...diagnosis import phrases
from ...diagnosis.pytest_frames import without_pytest
from ...inspection.gathering import frames
from ...kit.outcome import Outcome
from ...model.evidence import Evidence, Process, Stack, Thread
from ...model.results import Result
from ...reporting import document
from ...reporting.plain import one_line, place
from ...watcher.descendants import Descendants
from ...watcher.pytest_journal import PytestJournal
from .link import Link
from .wider_fixtures import WiderFixtures

_LOOKS, _PAUSE_SECONDS = 25, 0.02  # for those that are on their way out


def _started(stack: Stack) -> str:
    frame = phrases.users_frame(stack)
    return f"started at {place(frame)} in {frame.function}" if frame else "started by native code"


class Finder:
    def __init__(self, link: Link, fixtures: WiderFixtures) -> None:
        self._link, self._fixtures = link, fixtures
        self._journal = PytestJournal(link.folder, link.pid)
        self._descendants = Descendants(self._journal, link.tree_id, link.watcher)
        self._hung = False

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        self._hung = hasattr(report, "harness_runs") or (self._hung and report.when != "setup")
        if report.when == "teardown" and not self._hung and not self._link.in_a_fork and (left := self._settled()):
            lines = [line for line, _ in left]
            evidence = Evidence(_merged([process for _, process in left]))
            result = Result(item.nodeid, CURRENT, Outcome.LEAKED, message="\n".join(lines), evidence=evidence)
            vars(report).update(harness_runs=json.dumps([document.encode_result(result)]), harness_leaks=lines)
        return report

    def _settled(self) -> list[tuple[str, Process]]:
        for look in range(_LOOKS):
            if not any(self._left()):
                return []
            if look == 1:
                gc.collect()  # finalizers stop workers
            time.sleep(_PAUSE_SECONDS)
        return list(self._left())

    def _left(self) -> Iterator[tuple[str, Process]]:
        journal, owners = self._journal, self._link.subject.test_owners
        journal.catch_up()
        records = list(sys.modules["_harness_agent.hooks.threads"].by_ident.values())
        threads = [one for one in records if not one.ended_at and journal.owners.get(one.tid) in owners]
        spared = self._fixtures.threads() if threads else []
        for record in (one for one in threads if one.tid not in spared):
            stack, daemon = without_pytest(frames.stack(record.started_at)), getattr(record.thread(), "daemon", False)
            thread = Thread(record.tid, record.name, daemon=daemon, starter=record.starter, started_at=stack)
            line = f"{'daemon ' * daemon}thread {record.name}, {_started(stack)}"
            yield one_line(line), Process(journal.pid, journal.of(journal.pid).parent, "pytest", (thread,))
        for member in self._descendants.owned_by(owners) and self._descendants.owned_by(
            owners, self._fixtures.processes()
        ):
            origin = journal.of(member.pid).origin or {}
            stack = without_pytest(frames.stack(origin.get("stack", ())))
            thread = Thread(member.pid, "MainThread", main=True, starter=origin.get("thread", ""), started_at=stack)
            where = _started(stack) if origin or member.parent == journal.pid else "started by another of its processes"
            line = f"process {member.pid} ({journal.of(member.pid).name or member.command[:60]}), {where}"
            yield one_line(line), Process(member.pid, member.parent, member.command, (thread,))


def _merged(processes: list[Process]) -> tuple[Process, ...]:
    by_pid: dict[int, Process] = {}
    for one in processes:
        earlier = by_pid[one.pid].threads if one.pid in by_pid else ()
        by_pid[one.pid] = Process(one.pid, one.parent, one.command, (*earlier, *one.threads))
    return tuple(by_pid.values())


class Summary:
    def __init__(self) -> None:
        self._left: dict[str, list[str]] = {}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if lines := getattr(report, "harness_leaks", None):
            self._left[report.nodeid] = lines

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        count = len(self._left)
        terminalreporter.write_sep("=", f"harness: {count} test{'s' * (count != 1)} left threads or processes behind")
        for nodeid, lines in sorted(self._left.items()):
            terminalreporter.write_line("\n    ".join([nodeid, *lines]))
