"""What pytest and its watcher tell each other.

pytest appends each subject to the agent's journal, where it is in order with the starts of threads and processes, and
keeps its steps on the shared page. The watcher appends JSON lines to a file of its own.
"""

from __future__ import annotations

from functools import partial
from time import CLOCK_MONOTONIC, clock_gettime
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pytest

SUCCESSOR_VARIABLE = "HARNESS_WATCHER_DIED"  # set for the watcher that replaces a dead one
DIED = "harness: the watcher died, so no more hangs were proven. Only a deadline (--timeout) could end a test."
NOTICES = "notices"
REPORTS = "reports"  # pytest's reports so far, for a run that cannot finish by itself

START_UP, COLLECTION, SETUP, CALL, TEARDOWN = "start-up", "collection", "setup", "call", "teardown"
REPORTING, SESSION_FINISH, EXIT = "reporting", "session finish", "interpreter exit"
STEPS = ("", START_UP, COLLECTION, SETUP, CALL, TEARDOWN, REPORTING, SESSION_FINISH, EXIT)
TEST_STEPS = (SETUP, CALL, TEARDOWN)
INTERRUPTIBLE = (COLLECTION, *TEST_STEPS)  # anywhere else, pytest takes an exception for an error of its own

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
    inherited: list[int]
    stdout: int
    channel: Channel | None


class Finding(NamedTuple):
    text: str
    results: str = "[]"  # encoded, as reports carry them
    summary: str = ""  # the same in every process that has this hang


_WHEN: dict[str, Any] = {  # a report knows only a test's three steps
    **dict.fromkeys([START_UP, COLLECTION], SETUP),
    REPORTING: CALL,
    **dict.fromkeys([SESSION_FINISH, EXIT], TEARDOWN),
}


def failing_report(words: dict[str, Any]) -> pytest.TestReport:
    """From a watcher's last words."""
    import pytest

    name = words["target"] or words["step"]
    path, _, test = name.partition("::")
    when = _WHEN.get(words["step"], words["step"])
    sections = [(title, text) for title, text in words["sections"]]
    place = path, None, test.replace("::", ".") or path
    return pytest.TestReport(name, place, {}, "failed", words["text"], when, sections, harness_runs=words["results"])
