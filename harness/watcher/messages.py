"""What pytest and its watcher tell each other.

pytest appends to the agent's journal, so that its news is in order with the starts of threads and processes. The
watcher appends JSON lines to a file of its own.
"""

from __future__ import annotations

from functools import partial
from time import CLOCK_MONOTONIC, clock_gettime
from typing import NamedTuple

NOTICES = "notices"
REPORTS = "reports"  # pytest's reports so far, for a run that cannot finish by itself

START_UP, COLLECTION, SETUP, CALL, TEARDOWN = "start-up", "collection", "setup", "call", "teardown"
REPORTING, SESSION_FINISH, EXIT = "reporting", "session finish", "interpreter exit"
TEST_STEPS = (SETUP, CALL, TEARDOWN)
INTERRUPTIBLE = (COLLECTION, *TEST_STEPS)  # anywhere else, pytest takes an exception for an error of its own

now = partial(clock_gettime, CLOCK_MONOTONIC)  # the same in both processes, and out of reach of fake clocks


class Phase(NamedTuple):
    """What pytest is doing."""

    serial: int = 0  # a new one for each step
    step: str = ""  # empty while nothing is to be watched
    target: str = ""  # a node id
    began: float = 0.0  # of the whole test
    deadline: float = 0.0  # 0 for none
    limit: float = 0.0  # the seconds that it was set to
    despite_debugger: bool = False
    owner: int = 0  # whose the threads and processes are that start now
    lasting: bool = True  # that owner outlives a test, as a module or a wider fixture does
    test_owners: tuple[int, ...] = ()  # this test's body, and its own fixtures
    background: tuple[str, ...] = ()
    ignored: tuple[int, ...] = ()  # the ids of other plugins' threads that are known to wake no test
    status: int = 0  # the session's exit status, once it has one

    @property
    def label(self) -> str:
        return self.target if self.step == CALL else f"{self.target} ({self.step})" if self.target else self.step


class Channel(NamedTuple):
    """An xdist worker's line to its controller."""

    incoming: int  # a descriptor; -1 if more than xdist's own commands come in
    outgoing: int
    number: int  # of the execnet channel that is kept for the watcher


class Setup(NamedTuple):
    """The watcher's arguments."""

    pid: int
    folder: str
    family: int  # see `marks`
    inherited: list[int]
    stdout: int
    channel: Channel | None


class Finding(NamedTuple):
    text: str
    results: str = "[]"  # encoded, as reports carry them
    summary: str = ""  # the same in every process that has this hang
