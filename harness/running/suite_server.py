"""Keep one explorer for all the tests of a pytest run, so that pytest starts and collects them only once.

It cuts one more corner than the explorer of a single test: the other test files have been imported too. So a replay
never runs here, and neither does a search that has had to start again.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress

from ..agent.explorer.driver.messages import CHECK, COLLECT, COLLECTED, REPLAY
from ..agent.recording import sanitizer_logs
from ..builds.build import Build
from ..launching.launch import Echo, KeeperLost
from ..model.errors import BuildError
from ..model.results import Result
from ..model.targets import Command, Target
from ..search.job import Job
from . import invocation
from .starting import Started

_COLLECTING_SECONDS = 600.0


class _Kept(Started):
    """After a job that it has done by itself, it stays for the next."""

    def finish(self, blank: Result, echo: tuple[Echo, Echo] | None = None) -> Result:
        if self.tree.is_idle and not sanitizer_logs.size(self.journal.folder):
            self.journal.catch_up()
            return blank
        self.tree.is_idle = False
        return super().finish(blank, echo)

    def close(self) -> None:
        if not self.tree.is_idle:
            super().close()


class SuiteServer:
    def __init__(self, command: Sequence[str], files: Sequence[str]) -> None:
        """It serves the targets that are this `command` with the name of one test in these files."""
        self._command, self._files = tuple(command), tuple(files)
        self._kept: _Kept | None = None
        self._names: frozenset[str] = frozenset()
        self._trouble = ""  # why it cannot be started

    def explorer_for(self, target: Target, build: Build, job: Job) -> Started | None:
        """None if the job needs an explorer of its own."""
        request = job.request
        is_plain = request.prepare and not (
            request.patient or request.insides or request.real_clock or request.processes
        )
        if (
            request.job == REPLAY
            or not is_plain
            or not isinstance(target, Command)
            or target.argv[:-1] != self._command
        ):
            return None
        if not self._trouble and not self.is_waiting():
            began = time.monotonic()
            self._start(build, job)
            job.postpone(time.monotonic() - began)
        if request.job == CHECK and self._kept is None:
            raise BuildError(self._trouble)
        if self._kept is None or (target.argv[-1] not in self._names and request.job != CHECK):
            return None
        job.request = job.request._replace(tests=target.argv[-1:])
        self._kept.journal.forget_the_last_job()
        self._kept.tree.is_idle = False
        return self._kept

    def is_waiting(self) -> bool:
        """A test may have killed it."""
        if self._kept is None or not self._kept.tree.is_idle:
            return False
        with suppress(KeeperLost, OSError):
            self._kept.tree.listen(0)
            return self._kept.tree.exit_status is None
        return False

    def wait(self, seconds: float) -> None:
        """Until it has done its job, or has ended."""
        deadline, tree = time.monotonic() + seconds, self._kept and self._kept.tree
        while tree and not tree.is_idle and tree.exit_status is None and time.monotonic() < deadline:
            tree.listen(1)

    def _start(self, build: Build, first: Job) -> None:
        self.close()
        suite = Command((*self._command, *self._files))
        job = Job(first.request._replace(job=COLLECT, program=invocation.explored_program(suite, build), core=None))
        kept = self._kept = _Kept(suite, build, job.request.hash_seed, stays=True)
        job.begin(kept.journal.folder)
        kept.gate.write(b"!")
        self.wait(_COLLECTING_SECONDS)
        if not kept.tree.is_idle:
            self._give_up(kept)
            return
        kept.tree.stdout.finish(), kept.tree.stderr.finish()  # Tests must not meet the threads that read them.
        kept.journal.catch_up()
        self._names = frozenset(
            name for message in kept.journal.messages if message.topic == COLLECTED for name in message.facts["names"]
        )

    def _give_up(self, kept: _Kept) -> None:
        self.close()
        output = (kept.tree.stdout.finish().text() + kept.tree.stderr.finish().text()).strip()
        self._trouble = f"A second pytest could not collect the tests. It printed:\n{output[-3000:]}"

    def close(self) -> None:
        kept, self._kept = self._kept, None
        if kept is not None:
            kept.tree.is_idle = False
            with suppress(OSError):  # a test has closed its descriptors
                kept.close()
