"""--harness-leaks: find the threads and processes that each test leaves behind, and where they were started."""

from __future__ import annotations

import gc
import sys
from collections.abc import Generator, Iterator
from typing import NamedTuple

import pytest

from ...builds.spec import CURRENT
from ...diagnosis import phrases
from ...diagnosis.pytest_frames import without_pytest
from ...inspection.gathering import frames
from ...kit.leaks import looks
from ...kit.outcome import Outcome
from ...model.evidence import Evidence, Process, Stack, Thread
from ...model.results import Result
from ...reporting.plain import amount, one_line, place
from ...watcher.descendants import Descendant, Descendants
from ...watcher.pytest_journal import PytestJournal
from ..results.collector import attach
from .link import Link
from .wider_fixtures import WiderFixtures

_BEFORE_COLLECTING_SECONDS, _SETTLE_SECONDS = 0.02, 0.48


class _Leak(NamedTuple):
    line: str
    thread: Thread
    process: Descendant | None = None  # none for a thread of pytest's own


def _started(stack: Stack) -> str:
    frame = phrases.users_frame(stack)
    return f"started at {place(frame)} in {frame.function}" if frame else "started by native code"


class Leaks:
    """It reads the journal itself, with the watcher's code: asking the watcher would delay every test."""

    def __init__(self, link: Link, fixtures: WiderFixtures) -> None:
        self._link, self._fixtures = link, fixtures
        self._journal = PytestJournal(link.folder, link.pid)
        self._descendants = Descendants(self._journal, link.tree_id, link.watcher)
        self._hung = False
        self._reported: dict[str, list[str]] = {}  # by test, from every worker

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        self._hung = hasattr(report, "harness_runs") or (self._hung and report.when != "setup")
        if report.when == "teardown" and not self._hung and not self._link.in_a_fork and (left := self._settled()):
            lines = [one_line(one.line) for one in left]
            evidence, command = self._evidence(left), self._link.settings.run_again(self._link.subject)
            result = Result(
                item.nodeid, CURRENT, Outcome.LEAKED, 0.0, "\n".join(lines), evidence=evidence, command=command
            )
            attach(report, [result])
            vars(report)["harness_leaks"] = lines
        return report

    def _evidence(self, left: list[_Leak]) -> Evidence:
        processes = [Process(p.pid, p.parent, p.command, (one.thread,)) for one in left if (p := one.process)]
        if own := tuple(one.thread for one in left if not one.process):
            processes.insert(0, Process(self._link.pid, self._journal.of(self._link.pid).parent, "pytest", own))
        return Evidence(tuple(processes))

    def _settled(self) -> list[_Leak]:
        if all(any(self._left()) for _ in looks(_BEFORE_COLLECTING_SECONDS)):
            gc.collect()  # finalizers stop workers
            if all(any(self._left()) for _ in looks(_SETTLE_SECONDS)):
                return list(self._left())
        return []

    def _left(self) -> Iterator[_Leak]:
        self._journal.catch_up()
        yield from self._threads_left()
        yield from self._processes_left()

    def _threads_left(self) -> Iterator[_Leak]:
        journal, owners = self._journal, self._link.subject.test_owners
        records = list(sys.modules["_harness_agent.hooks.threads"].by_ident.values())
        threads = [one for one in records if not one.ended_at and journal.owners.get(one.tid) in owners]
        spared = self._fixtures.threads() if threads else []
        for record in (one for one in threads if one.tid not in spared):
            stack, daemon = without_pytest(frames.stack(record.started_at)), getattr(record.thread(), "daemon", False)
            thread = Thread(record.tid, record.name, daemon=daemon, starter=record.starter, started_at=stack)
            yield _Leak(f"{'daemon thread' if daemon else 'thread'} {record.name}, {_started(stack)}", thread)

    def _processes_left(self) -> Iterator[_Leak]:
        journal, owners, find = self._journal, self._link.subject.test_owners, self._descendants.owned_by
        for member in find(owners) and find(owners, self._fixtures.processes()):
            origin = journal.of(member.pid).origin
            stack = without_pytest(frames.stack(origin.stack if origin else ()))
            thread = Thread(
                member.pid, "MainThread", main=True, starter=origin.thread if origin else "", started_at=stack
            )
            where = _started(stack) if origin or member.parent == journal.pid else "started by another of its processes"
            name = journal.of(member.pid).name or member.command[:60]
            yield _Leak(f"process {member.pid} ({name}), {where}", thread, member)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if lines := getattr(report, "harness_leaks", None):
            self._reported[report.nodeid] = lines

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        terminalreporter.write_sep(
            "=", f"harness: {amount(len(self._reported), 'test')} left threads or processes behind"
        )
        for nodeid, lines in sorted(self._reported.items()):
            terminalreporter.write_line("\n    ".join([nodeid, *lines]))
