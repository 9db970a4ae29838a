"""What a run or a comparison came to."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum

from ..kit.outcome import Outcome
from .evidence import Evidence, Failure, Frame, Party
from .processes import Installed, Output

FINDINGS = (Outcome.CRASHED, Outcome.HUNG, Outcome.TIMED_OUT, Outcome.FAILED, Outcome.LEAKED)


class CauseKind(str, Enum):
    LOCK_CYCLE = "lock_cycle"
    SELF_WAIT = "self_wait"
    LOCK_HELD_AT_FORK = "lock_held_at_fork"
    LOST_AT_FORK = "lost_at_fork"
    WORKER_EXITED = "worker_exited"
    OWNER_EXITED = "owner_exited"
    PIPE_FULL = "pipe_full"
    PEER_WAIT = "peer_wait"
    POOL_EXHAUSTED = "pool_exhausted"
    NEVER_SIGNALLED = "never_signalled"
    EXIT_BLOCKED = "exit_blocked"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Cause:
    kind: CauseKind
    summary: str
    hint: str = ""
    at: Frame | None = None  # the line to look at first
    threads: tuple[int, ...] = ()  # the ids of the threads involved
    tasks: tuple[int, ...] = ()  # the ids of the tasks involved, whose loops' threads are among `threads`
    gone: tuple[Party, ...] = ()  # the lost or ended threads, tasks, jobs and processes that it blames


@dataclass(frozen=True)
class Step:
    """One line in the story of a schedule."""

    thread: str
    action: str  # such as "runs", "is paused before" or "forks"
    at: Frame | None = None
    process: int = 0  # 0 is the target; its forks count up from 1
    preempted: bool = False  # the thread could have gone on, but another one ran
    late: bool = False  # an event loop departs from its plain timing


@dataclass(frozen=True)
class Exploration:
    """How a search of thread schedules went."""

    schedules: int
    exhausted: bool = False  # every schedule ran, or one that is equivalent
    bound: int | None = None  # every schedule with at most this many preemptions ran
    seed: int = 0
    summary: str = ""  # the above in words
    strategy: str = ""  # the one that made the finding
    story: tuple[Step, ...] = ()
    replay: str | None = None  # the path of the replay file
    replay_text: str = ""  # its content, for a machine that shares no disk with this one
    disclosures: tuple[str, ...] = ()  # what the search did not control
    untried: tuple[str, ...] = ()  # the kinds of thing that a clean search left out, which withdraw its claims
    out_of_time: bool = False  # its time budget ended it
    least_delay: float | None = None  # the seconds of delay that break a test which passes; the story tells of that


@dataclass(frozen=True)
class Race:
    """A place in a library at which two runs of a test come into each other's way."""

    name: str  # as in `package.module:Class.method`
    at: Frame
    shared: str = ""  # the object, in words
    first: Frame | None = None  # where one thread is held up
    second: Frame | None = None  # where the other one then comes
    tests: tuple[str, ...] = ()  # that it breaks
    accepted: bool = False  # by the settings


@dataclass(frozen=True)
class TwiceRun:
    """What came of running one test twice at once."""

    test: str
    status: str  # "nothing_shared", "searched" or "set_aside"
    reason: str = ""  # why it was set aside
    detail: str = ""
    schedules: int = 0
    races: tuple[str, ...] = ()  # the names of those that break it


@dataclass(frozen=True)
class Result:
    target: str
    build: str
    outcome: Outcome
    seconds: float = 0.0
    message: str = ""  # what went wrong, for outcomes that have no cause
    cause: Cause | None = None
    evidence: Evidence = Evidence()  # noqa: RUF009  (frozen)
    failures: tuple[Failure, ...] = ()
    exit_status: int | None = None  # negative for a signal
    stdout: Output = field(default_factory=Output)
    stderr: Output = field(default_factory=Output)
    command: str = ""  # repeats the run
    installed: Installed | None = None
    exploration: Exploration | None = None
    failed_tests: tuple[str, ...] = ()  # under pytest or unittest; those that never ended too
    skipped_tests: tuple[str, ...] = ()  # expected failures too
    passed_tests: tuple[str, ...] = ()
    next_step: str = ""  # where there is no proof, or no known cause
    race: Race | None = None  # of --harness-thread-safety


class Verdict(str, Enum):
    FIXED = "fixed"
    WRONG_SYMPTOM = "wrong_symptom"
    STILL_BROKEN = "still_broken"
    NOT_REPRODUCED = "not_reproduced"
    REGRESSED = "regressed"
    INCONCLUSIVE = "inconclusive"
    ERROR = "error"


@dataclass(frozen=True)
class Rate:
    """How often a build had a finding, with the 95% interval of its true rate."""

    failures: int
    runs: int
    low: float
    high: float


@dataclass(frozen=True)
class Comparison:
    target: str
    buggy: str
    fixed: str
    verdict: Verdict
    explanation: str = ""
    symptom: Outcome | None = None
    buggy_results: tuple[int, ...] = ()  # positions in Report.results
    fixed_results: tuple[int, ...] = ()
    buggy_rate: Rate | None = None
    fixed_rate: Rate | None = None
    p_value: float | None = None


@dataclass(frozen=True)
class Bisection:
    change: str  # "fixed" or "broke"
    first: str | None  # the first build with the change, if that is settled
    candidates: tuple[str, ...]  # it, or all that may be it
    skipped: tuple[str, ...] = ()  # builds that could not be judged
    summary: str = ""


@dataclass(frozen=True)
class Matrix:
    builds: tuple[str, ...]  # the fixed one first
    problems: tuple[str, ...] = ()


@dataclass(frozen=True)
class Report:
    """Everything that one command found."""

    results: tuple[Result, ...] = ()
    comparisons: tuple[Comparison, ...] = ()
    matrix: Matrix | None = None
    bisection: Bisection | None = None
    partial: bool = False  # a signal ended the command before its work was done
    thread_safety: tuple[TwiceRun, ...] = ()
