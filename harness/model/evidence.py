"""The facts gathered about a process tree. Inspection makes them; diagnosis and the reports only read them."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum


@dataclass(frozen=True, slots=True)
class Frame:
    file: str
    line: int
    function: str
    source: str = ""
    origin: str = "user"  # or "library", "standard" (the standard library and the harness), "native"
    locals: tuple[tuple[str, str], ...] = ()  # each variable's name and value; only on request, in the user's frames
    library: str = ""  # of a native frame: the path of its binary, which is also its `file` if it has no line


Stack = tuple[Frame, ...]  # innermost first


class WaitKind(str, Enum):
    LOCK = "lock"
    RLOCK = "rlock"
    SHARED_LOCK = "shared_lock"
    MUTEX = "mutex"  # any native lock whose holder is known
    GIL = "gil"
    IMPORT = "import"
    FILE_LOCK = "file_lock"
    THREAD = "thread"
    EXIT = "exit"
    PROCESS = "process"
    CONDITION = "condition"
    EVENT = "event"
    BARRIER = "barrier"
    SEMAPHORE = "semaphore"
    FLAG = "flag"  # a change of a variable, an attribute or a container that a loop tests
    QUEUE_GET = "queue_get"
    QUEUE_PUT = "queue_put"
    QUEUE_JOIN = "queue_join"
    FUTURE = "future"
    FUTURES = "futures"
    POOL_RESULT = "pool_result"
    SHARED_QUEUE = "shared_queue"
    SHARED_ROOM = "shared_room"
    SHARED_SIGNAL = "shared_signal"
    EVENT_LOOP = "event_loop"
    TASKS = "tasks"  # the end of other tasks
    PIPE_READ = "pipe_read"
    PIPE_WRITE = "pipe_write"
    CONNECTION = "connection"  # a listener waits for a client
    NATIVE = "native"  # any other futex that no Python object accounts for
    SLEEP = "sleep"
    SYSTEM_CALL = "system_call"


class Primitive(str, Enum):
    """What native code waits on, as its stack shows."""

    MUTEX = "mutex"
    READ_LOCK = "read_lock"
    WRITE_LOCK = "write_lock"
    ONCE = "once"
    STATIC_GUARD = "static_guard"  # of a static local variable, while that is initialised
    CONDITION = "condition"
    SEMAPHORE = "semaphore"
    BARRIER = "barrier"
    FUTURE = "future"
    CHANNEL = "channel"
    JOIN = "join"

    @property
    def is_lock(self) -> bool:
        """Some thread holds it, and only that thread can end the wait."""
        return self in (
            Primitive.MUTEX,
            Primitive.READ_LOCK,
            Primitive.WRITE_LOCK,
            Primitive.ONCE,
            Primitive.STATIC_GUARD,
        )


class Fate(str, Enum):
    ALIVE = "alive"
    ENDED = "ended"
    LOST = "lost"  # in a fork


@dataclass(frozen=True, slots=True)
class Party:
    """A thread or task that a wait depends on, alive or not.

    A `tid` of 0 stands for a whole process. A task has a negative `tid` of its own, also after it has ended.
    """

    pid: int
    tid: int
    name: str
    fate: Fate = Fate.ALIVE
    starter: str = ""
    started_at: Stack = ()
    ended_after: float | None = None  # seconds into the run
    ending: str = ""  # its exception, signal or exit status; empty if it ended normally
    last_frames: Stack = ()  # at its exception, or at the fork that lost it
    lost_in: int = 0  # the first process that lacked it
    left_work: bool = False  # a queue that it reads is not empty
    killed: bool = False  # `ending` names a signal
    job: bool = False  # not the thread has ended, but a job on it, whose pool has kept the exception
    stopper: str = ""  # the thread of the tree that sent it the signal of which it ended; or that joined it
    stopped_at: Stack = ()
    signal: int = 0  # of a process: the one that has killed it, or that has raised KeyboardInterrupt in it
    task: int = 0  # of a thread that holds a lock: the id of its suspended task that took the lock
    runs: str = ""  # of a native thread that is gone: its main function, or else its library


@dataclass(frozen=True, slots=True)
class Signal:
    """A notification of a native condition variable, a post of a semaphore, or a wake-up of a futex."""

    by: Party
    frames: Stack = ()


@dataclass(frozen=True, slots=True)
class Task:
    """A pending task of an event loop, and all that wait at the same place for the same object.

    Of a crowd that waits for many different objects, the last ones share a Task whose wait has no `subject` or `name`.
    """

    name: str
    frames: Stack
    awaits: str = ""  # `wait` in words; only in a report that was read from JSON
    needs: int | None = None  # by its place in the list: the task that it awaits, or that holds its lock
    id: int = 0  # negative; it stands for the task wherever a thread would have its `tid`
    wait: Wait | None = None
    count: int = 1
    looping: bool = False  # it is inside a `while` statement


@dataclass(frozen=True, slots=True)
class Taker:
    """A thread that has a slot of a pool."""

    tid: int
    at: Frame | None = None  # where it took the slot; a worker of an executor is one itself
    variable: str = ""  # set at that line, to something that refers to the pool; empty for a `with` block


@dataclass(frozen=True, slots=True)
class Pool:
    """A semaphore, a pool of connections or an executor that has no slot free."""

    name: str = ""  # of its class, unless it is the awaited object itself
    size: int = 0  # 0 if unknown
    takers: tuple[Taker, ...] = ()
    executor: bool = False
    queued_job: str = ""  # the function that would end the wait, and has no worker


class InterruptionKind(str, Enum):
    SIGNAL_HANDLER = "signal_handler"
    FINALISER = "finaliser"
    GREENLET = "greenlet"


@dataclass(frozen=True, slots=True)
class Interruption:
    """Code on the waiter's own thread that cannot go on before the wait ends."""

    kind: InterruptionKind
    by: str = ""  # the handler's function
    frames: Stack = ()
    needed: bool = False  # it is the code that would end the wait


@dataclass(frozen=True, slots=True)
class Wait:
    kind: WaitKind
    name: str = ""  # what the program calls the object
    detail: str = ""
    timed: bool = False
    holder: Party | None = None
    taken_at: Frame | None = None
    scoped: bool = False  # taken by `with`, so no other thread is meant to release it
    threads: tuple[int, ...] = ()  # of this process: those that it joins, or that run its futures
    processes: tuple[int, ...] = ()  # its children, or those at the other end of its pipe
    peers: tuple[int, ...] = ()  # the threads, of any process, that have the other end of its pipe or connection
    channels: tuple[int, ...] = ()  # the inodes of those
    is_socket: bool = False
    unaccepted: bool = False  # the other end is still in a listener's queue
    gone: tuple[Party, ...] = ()  # lost or ended threads whose code would have ended the wait
    able: tuple[int, ...] = ()  # live threads whose code could end it
    owed_by: tuple[int, ...] = ()  # live threads that have a call ahead of them that would end it
    repeats: bool = False  # a consumer's wait for its next piece of work, in a loop
    pool: Pool | None = None
    interruption: Interruption | None = None
    strangers: tuple[str, ...] = ()  # names of multiprocessing workers that cannot reach the object
    signalled_further_up: Frame | None = None  # where the waiter itself would end the wait
    tasks: tuple[Task, ...] = ()
    subject: int = 0  # the same number for the same object, within one process; 0 if no object is known
    out_of_reach: bool = False  # no code of its process that may still run leads to it; only where there is no proof
    handed_on: bool = False  # such code would end the poll, or release the lock in its holder's place
    polled: bool = False  # a loop tests or retries it, and has no other way out than what it watches
    uses_channels: bool = False  # that loop may use a pipe or a shared semaphore as it goes round
    only_pauses: bool = False  # that loop calls nothing that could do any work
    fed: bool = False  # some loop that polls may end it as it goes round
    incomplete: bool = False  # not all the code was looked at that could have ended it
    multiplexed: bool = False  # it is an epoll, which a loop has for its own wake-up if for nothing else
    primitive: Primitive | None = None  # only in native code
    fork_handler: Frame | None = None  # the native one that the waiter is in
    recorded: bool = False  # it is for a signal, and `--native` has seen who gives those
    last_signal: Signal | None = None


class Activity(str, Enum):
    IDLE = "idle"  # it did not run while it was observed
    POLLING = "polling"
    SPINNING = "spinning"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Thread:
    tid: int
    name: str
    frames: Stack = ()
    native_frames: Stack = ()  # the whole of it, with the interpreter's frames
    wait: Wait | None = None
    activity: Activity = Activity.UNKNOWN
    main: bool = False
    daemon: bool = False
    may_read: bool = True  # false if the code that it is in leads to no pipe, socket or shared semaphore
    may_unlock: bool = True  # false if that code releases no file lock, removes no file and ends no process
    looping: bool = False  # it is inside a `while` statement
    exiting: bool = False  # the interpreter is shutting down on this thread
    starter: str = ""
    started_at: Stack = ()
    running_task: str = ""  # the name of the task whose code it is in, which keeps its event loop from going on


@dataclass(frozen=True, slots=True)
class HeldLock:
    name: str
    holder: Party
    taken_at: Frame
    subject: int = 0  # as in the waits for it


@dataclass(frozen=True, slots=True)
class Fork:
    thread: str
    frames: Stack
    lost: tuple[Party, ...] = ()
    lost_native: tuple[Party, ...] = ()  # those that Python never knew; their frames are those in the parent
    held: tuple[HeldLock, ...] = ()


@dataclass(frozen=True, slots=True)
class Process:
    pid: int
    parent: int
    command: str
    threads: tuple[Thread, ...]
    fork: Fork | None = None
    ended_threads: tuple[Party, ...] = ()
    held: tuple[HeldLock, ...] = ()  # by its live and ended threads, whether or not another waits for them
    works_for: int = 0  # the process that had a fork server start it
    incomplete: bool = False  # its agent was asked what its threads wait for, and did not answer
    recorded: bool = False  # the library of `--native` has followed its native threads


@dataclass(frozen=True, slots=True)
class EndedProcess:
    party: Party
    parent: int
    worker: bool  # forked, or started by multiprocessing; not some other program
    name: str = ""  # as multiprocessing calls it


@dataclass(frozen=True, slots=True)
class Obstacle:
    """Why a hang could not be proven."""

    reason: str
    pid: int = 0
    tid: int = 0
    passing: bool = False  # the tree changed while it was read, which says nothing about any one thread


@dataclass(frozen=True, slots=True)
class Evidence:
    processes: tuple[Process, ...] = ()  # the target first
    ended: tuple[EndedProcess, ...] = ()
    proven: bool = False
    obstacle: Obstacle | None = None
    assumptions: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # what could not be gathered


@dataclass(frozen=True, slots=True)
class Failure:
    """An uncaught exception."""

    pid: int
    thread: str
    summary: str
    frames: Stack
    outcome: str = "failed"  # what it means for the run
    kind: str = ""  # the name of its class

    @property
    def headline(self) -> str:
        return self.summary.partition("\n")[0]
