"""After Ctrl-C, report the tests that were running, with what their watchers saw."""

from __future__ import annotations

import traceback
from types import TracebackType

import pytest

from ...builds.spec import CURRENT
from ...diagnosis import interrupted, next_steps, pytest_frames
from ...inspection.gathering import frames
from ...kit.outcome import Outcome
from ...model.evidence import Evidence, Process, Thread
from ...model.results import Result
from ...running import stuck
from ...watcher import findings, signals
from ...watcher.messages import CALL, FinalFailure, now
from .link import Link


def report(config: pytest.Config, link: Link, interrupt: BaseException) -> None:
    failures = signals.unfinished(link.folder) if link.was_looked_at else []
    if not link.was_looked_at and link.subject.test_owners:
        failures = [_from_the_traceback(link, interrupt)]
    for failure in failures:
        config.hook.pytest_runtest_logreport(report=failure.report())


def _from_the_traceback(link: Link, interrupt: BaseException) -> FinalFailure:
    """The test had a handler of its own, as asyncio.run has: that cancels the main task, and raises afterwards."""
    trace: TracebackType | None = (interrupt.__context__ or interrupt).__traceback__
    sites = [(frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in traceback.walk_tb(trace)]
    main = Thread(link.pid, "MainThread", frames.stack(reversed(sites)), main=True)
    note = "The test handled the signal first, so only the place where it was interrupted is known."
    evidence = pytest_frames.trim(Evidence((Process(link.pid, 0, "pytest", (main,)),), notes=(note,)))
    target, seconds = link.subject.target, now() - link.subject.began
    blank = Result(target, CURRENT, Outcome.ERROR, seconds, command=link.settings.run_again(link.subject))
    result = stuck.judge(blank, evidence)
    result = next_steps.add(interrupted.mark(result), next_steps.PYTEST, has_variables=link.settings.variables)
    return FinalFailure(CALL, target, {}, findings.for_pytest(result))
