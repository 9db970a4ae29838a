"""What pytest and its watcher tell each other.

pytest appends each subject to the agent's journal, where it is in order with the starts of threads and processes, and
keeps its steps on the shared page. The watcher appends JSON lines to a file of its own.
"""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable
from enum import Enum
from functools import partial
from json import loads
from time import CLOCK_MONOTONIC, clock_gettime
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pytest

SUCCESSOR_VARIABLE = "HARNESS_WATCHER_DIED"  # set for the watcher that replaces a dead one
DIED = "harness: the watcher died, so no more hangs were proven. Only a deadline (--timeout) could end a test."
NOTICES = "notices"
REPORTS = "reports"  # pytest's reports so far, for a run that cannot finish by itself
TERMINATED, CTRL_C = "terminated", "ctrl-c"  # they grow when pytest gets that signal
UNFINISHED = "unfinished-"  # and a pid: the diagnosis of the test that was running then
PARTIAL = "harness_partial"  # in `config.option`: a signal has ended the session

START_UP, COLLECTION, SETUP, CALL, TEARDOWN = "start-up", "collection", "setup", "call", "teardown"
REPORTING, SESSION_FINISH, EXIT = "reporting", "session finish", "interpreter exit"
STEPS = ("", START_UP, COLLECTION, SETUP, CALL, TEARDOWN, REPORTING, SESSION_FINISH, EXIT)
TEST_STEPS = (SETUP, CALL, TEARDOWN)
INTERRUPTIBLE = (COLLECTION, *TEST_STEPS)  # anywhere else, pytest takes an exception for an error of its own
_NEAREST_TEST_STEP = {START_UP: SETUP, COLLECTION: SETUP, REPORTING: CALL, SESSION_FINISH: TEARDOWN, EXIT: TEARDOWN}

now = partial(clock_gettime, CLOCK_MONOTONIC)  # the same in both processes, and out of reach of fake clocks


class Subject(NamedTuple):
    """The test, or the collector, that pytest is at."""

    target: str = ""  # a node id
    began: float = 0.0
    owner: int = 0  # whose the threads are that start now
    test_owners: tuple[int, ...] = ()  # this test's own fixtures, and its body; other owners outlive a test
    background: tuple[str, ...] = ()
    ignored: tuple[int, ...] = ()  # the ids of other plugins' threads that are known to wake no test
    despite_debugger: bool = False
    status: int = 0  # the session's exit status, once it has one


class Phase(NamedTuple):
    """What pytest is doing, as the watcher sees it."""

    subject: Subject = Subject()
    serial: int = 0  # a new one for each step
    step: str = ""  # empty while nothing is to be watched
    owner: int = 0  # whose tag new processes get
    deadline: float = 0.0  # 0 for none
    limit: float = 0.0  # the seconds that it was set to

    @property
    def label(self) -> str:
        target = self.subject.target
        return target if self.step == CALL else f"{target} ({self.step})" if target else self.step


class Channel(NamedTuple):
    """An xdist worker's line to its controller."""

    incoming: int  # a descriptor; -1 if more than xdist's own commands come in
    outgoing: int
    number: int  # of the execnet channel that is kept for the watcher


class Setup(NamedTuple):
    """The watcher's arguments."""

    pid: int
    folder: str
    tree_id: int  # see `process_tags`
    inherited: list[int]  # the inodes of the pipes and sockets that outsiders may hold too
    stdout: int
    channel: Channel | None
    controller: str = ""  # the folder of an xdist worker's controller


class Settings(NamedTuple):
    stall: float = 0.0
    variables: bool = False
    command: tuple[str, ...] = ()  # with a test's name, it runs that test again as it ran here
    root: str = "."  # where node ids start, as seen from where pytest was started

    def run_again(self, subject: Subject) -> str:
        """Outside a test or a collector there is nothing to name."""
        if not self.command or not subject.target:
            return ""
        file, colons, rest = subject.target.partition("::")
        return shlex.join([*self.command, os.path.normpath(os.path.join(self.root, file)) + colons + rest])


class Finding(NamedTuple):
    text: str
    results: str = "[]"  # encoded, as reports carry them
    summary: str = ""  # the same in every process that has this hang


class Session(NamedTuple):
    """How to start a pytest that reports as the watched one would have."""

    began: float
    folder: str
    arguments: list[str]
    options: dict[str, str | int]  # by their names in `config.option`


class EndProcesses(NamedTuple):
    """pytest's request, which `Notice.ENDED` answers."""

    number: int
    owners: list[int]
    spared: list[int]


class Notice(str, Enum):
    """What the watcher tells pytest. The first three come with the number of a step or of a request."""

    CLAIM = "claim"  # it is looking at the step, which must wait for the finding
    FINDING = "finding"  # the only one with content; without any, the step goes on as usual
    ENDED = "ended"
    ENDING = "ending"  # it is writing the run's reports, and will then end the process
    LOOKED = "looked"  # after the Ctrl-C of that number
    DIE = "die"  # all is written, so SIGTERM may have its effect
    TOOK_OVER = "took over"  # from a watcher that died


def read_notices(lines: Iterable[bytes]) -> dict[tuple[Notice, int], Finding | None]:
    return {(Notice(kind), number): found and Finding(*found) for kind, number, found in map(loads, lines)}


class FinalFailure(NamedTuple):
    """The finding that a pytest process was ended for, and so could not report."""

    step: str
    target: str
    captured: dict[str, str]  # the output, by the title of its section
    finding: Finding

    @classmethod
    def decode(cls, text: str) -> FinalFailure:
        step, target, captured, finding = loads(text)
        return cls(step, target, captured, Finding(*finding))

    @property
    def is_in_a_test(self) -> bool:
        return self.step in (*TEST_STEPS, REPORTING)

    def report(self) -> pytest.TestReport:
        import pytest

        name, found = self.target or self.step, self.finding
        path, _, test = name.partition("::")
        place, sections = (path, None, test.replace("::", ".") or path), self.captured.items()
        when: Any = _NEAREST_TEST_STEP.get(self.step, self.step)
        return pytest.TestReport(name, place, {}, "failed", found.text, when, sections, harness_runs=found.results)
