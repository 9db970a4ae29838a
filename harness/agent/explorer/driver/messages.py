"""What the harness, the fork server and the workers tell each other. `log.py` has what a schedule writes down."""

from __future__ import annotations

from ...wire.record import Record
from ..core.rules import USUAL_MAX_DELAY
from ..core.schedule import Loops, Turn
from ..strategies.profile import Visits

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Mapping, Sequence

SEARCH, SHRINK, REPLAY = "search", "shrink", "replay"
COLLECT = "collect"  # a suite, and then stay for one job after another
CHECK = "check"  # a test against itself
EXPLORED, SHRUNK, COLLECTED, CHECKED = "explored", "shrunk", "collected", "checked"  # in the journal
IN_CONTROL = "explorer_in_control"  # in the journal: whether a process of a replay has its threads under control
HAS_PROCESSES = "explorer_met_a_process"  # in the journal: the program forks, or starts a Python
OVERDUE = "explorer_overdue"  # in the journal: a replay that is stuck has reached its deadline in virtual time
STRESS_SECONDS = 20.0  # after which a search of a slow stress loop begins no further schedule, unless it has a budget
REAL_CLOCK_SECONDS = 15.0  # after which a search on the real clock begins no further schedule


class Request(Record):
    """From the harness to the explorer."""

    job: str
    program: Any  # the name of a class of `Program`, and its arguments
    seed: int
    hash_seed: int
    only: tuple[str, ...]
    skipped: tuple[str, ...]
    format: int
    turns: list[Turn]
    loops: Loops
    outlasted: dict[str, int]
    insides: bool = False  # queues, events and the like have switch points inside
    real_clock: bool = False  # time is not virtual
    processes: bool = False  # they take turns
    seeks_processes: bool = False  # a search ends with the first schedule that has any
    began: int = 0  # when the search did, in nanoseconds by the clock of files
    core: int | None = None
    calls: Mapping[int, str] = {}  # the names of the system calls, by number
    prepare: bool = True  # do once what every schedule would begin with
    patient: bool = False  # take no schedule for endless, and skip no time in which something outside could act
    strategy: str = ""
    lane: int = 0
    tests: tuple[str, ...] = ()  # which of a suite's
    shrinks: bool = False  # a search goes on to shrink what it finds
    trial_seconds: float = 0.0  # for each schedule that is tried while shrinking
    must_repeat: str = ""  # in place of shrinking, find out whether the schedule gives this verdict every time
    real_time: bool = False  # a replay sits out the time that it skips
    uncontrolled: bool = False  # a replay lets go at once
    max_delay: int = USUAL_MAX_DELAY  # microseconds
    lowers_delay: bool = False  # shrinking also finds the lowest `max_delay` that the finding needs
    expected: tuple[str, ...] = ()  # the exceptions of threads and tasks that are no finding
    finds_baseline: bool = False  # a search looks for what is `Usual`, and has no finding
    timeout: float = float("inf")  # the seconds after which the supervisor ends a schedule
    deadline: float = float("inf")  # on the monotonic clock; shrinking ends then


class Seen(Record):
    """What a result must disclose. All but the sets are counts, or the highest of several schedules."""

    threads: int = 0
    away: int = 0
    foreign_threads: int = 0
    let_go: int = 0
    lapsed: int = 0
    native_threads: int = 0
    children: int = 0  # that took no turns
    processes: int = 0  # children that did
    event_loops: int = 0
    foreign_loops: int = 0  # that cannot be steered
    timing: int = 0  # a loop's was chosen
    heard_outside: int = 0
    reads_the_clock: int = 0
    skips_time: int = 0
    narrowed: int = 0  # only some functions had switch points
    thinned: int = 0  # visits to code that were skipped
    unstepped: int = 0  # single instructions of native code could not be switch points
    sanitized: int = 0  # so native threads could not be scheduled
    gaps: frozenset[str] = frozenset()
    leftovers: frozenset[str] = frozenset()  # the paths that a schedule has found as an earlier one had left them
    tolerated: frozenset[str] = frozenset()  # the exceptions of which children have died in schedules that passed

    def merged(self, other: Seen) -> Seen:
        if self == other:
            return self
        return Seen(*(one | two if type(one) is frozenset else max(one, two) for one, two in zip(self, other)))


class Report(Record):
    """From a worker to the fork server, on one schedule."""

    verdict: str = ""  # how it went wrong
    alive: bool = False  # the worker can run another
    forked: bool = False
    seen: Seen = Seen()
    findings: Any = None  # for the strategy's planner
    sample: Sequence[Visits] = ()
    outlasted: Mapping[str, int] = {}
    tables: Sequence[Any] = ()  # of the code that it had to analyse itself
    imported: Sequence[str] = ()
    in_scope: Sequence[str] = ()
    sharing: Sequence[Any] = ()  # see `points/sharing.py`
    shares_old_objects: bool = False  # see `reuse.py`
    survey_steps: int = 0  # these two are of native code; see `points/native_survey.py`
    racy_instructions: Sequence[tuple[str, str, bool]] = ()


class Usual(Record):
    """What the schedules of a program have in common."""

    passes: bool = False  # at least one passes, but for the exceptions of its threads and tasks
    raises: tuple[str, ...] = ()  # those that all such schedules have


class Answer(Record):
    """From the fork server to the harness."""

    unprepared: bool = False  # it must be asked again, without `prepare`
    verdict: str = ""
    exhausted: bool = False  # this and `bound` speak of the switch points, whatever gaps there are
    bound: int | None = None
    seen: Seen = Seen()
    in_scope: Sequence[str] = ()
    log: bytes = b""  # of the schedule that went wrong
    usual: Usual = Usual()  # the answer to `finds_baseline`


class Shrunk(Record):
    """From the fork server to the harness."""

    turns: Sequence[Turn] = ()
    plain: bool = False  # the finding comes without any choice
    repeats: bool = False  # the answer to `must_repeat`
    max_delay: int | None = None  # the answer to `lowers_delay`


def trial_seconds(typical_seconds: float) -> float:
    """How long a schedule may take while shrinking."""
    return min(0.2 + 10 * typical_seconds, 5.0)
