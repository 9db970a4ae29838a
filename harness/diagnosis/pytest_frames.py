"""Take pytest's own frames out of the evidence."""

from __future__ import annotations

import re
from dataclasses import replace

from ..model.evidence import Evidence, Process, Stack, Thread

_RUNNER = re.compile(
    r"/(_pytest|pluggy|xdist|execnet|pytest_asyncio|harness/(plugin|watcher))/\w+(/\w+)?\.py$|/pytest_timeout\.py$"
)


def without_pytest(stack: Stack) -> Stack:
    """The frames that a test runs in say nothing about it. A hang in pytest itself keeps them."""
    theirs = [index for index, frame in enumerate(stack) if _RUNNER.search(frame.file)]
    kept = tuple(frame for frame in stack[: theirs[-1]] if not _RUNNER.search(frame.file)) if theirs else stack
    kept = tuple(frame for frame in kept if frame.file not in ("<string>", "<remote exec>")) if theirs else kept
    return kept if any(frame.origin != "standard" for frame in kept) else stack


def trim(evidence: Evidence) -> Evidence:
    def thread(one: Thread) -> Thread:
        return replace(one, frames=without_pytest(one.frames), started_at=without_pytest(one.started_at))

    def process(one: Process) -> Process:
        fork = one.fork and replace(one.fork, frames=without_pytest(one.fork.frames))
        return replace(one, threads=tuple(map(thread, one.threads)), fork=fork)

    return replace(evidence, processes=tuple(map(process, evidence.processes)))
