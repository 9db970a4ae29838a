"""The records of a snapshot. `model.evidence` explains the fields; here, threads go by their idents."""

from __future__ import annotations

from .record import Record
from .records import Answering, ThreadFacts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Sequence

    from .records import Site


class Request(Record):
    futexes: dict[int, int]  # the address that each thread sleeps on, by its id
    last: bool  # the process will be killed afterwards
    variables: bool = False
    gently: bool = False  # the program may be healthy, and must not be held up
    proven: bool = False  # nothing runs, so there is no need to find out what running code leads to
    lock_files: Sequence[tuple[str, int]] = ()  # whose makers are wanted, each with its inode


class TaskFacts(Record):
    id: int  # negative, and used wherever a thread's ident is
    name: str
    stack: Sequence[Site]
    wait: WaitFacts
    alike: int  # how many it stands for
    descriptor: int  # that it reads or writes, or -1
    looping: bool
    variables: Sequence[Sequence[tuple[str, str]]] = ()  # of each frame of `stack`, on request


class HoldFacts(Record):
    holder: ThreadFacts
    taken_at: Site | None = None
    scoped: bool = False
    task: int = 0


class Signallers(Record):
    able: Sequence[int] = ()
    gone: Sequence[ThreadFacts] = ()
    owing: Sequence[int] = ()
    complete: bool = True


class PoolFacts(Record):
    name: str
    size: int
    takers: Sequence[tuple[int, Site | None, str]]
    executor: bool = False
    queued_job: str = ""


class InterruptionFacts(Record):
    kind: str
    by: str
    stack: Sequence[Site]
    needed: bool


class WaitFacts(Record):
    kind: str
    name: str
    detail: str = ""
    timed: bool = False
    hold: HoldFacts | None = None
    idents: Sequence[int] = ()
    children: Sequence[int] = ()
    signallers: Signallers = Signallers()
    strangers: Sequence[str] = ()
    signalled_further_up: Site | None = None
    repeats: bool = False
    pool: PoolFacts | None = None
    interruption: InterruptionFacts | None = None
    tasks: Sequence[TaskFacts] = ()
    subject: int = 0
    out_of_reach: bool = False
    handed_on: bool = False
    polled: bool = False
    by_existence: bool = False
    uses_channels: bool = False
    only_pauses: bool = False
    fed: bool = False


class LiveThread(Record):
    ident: int
    facts: ThreadFacts
    stack: Sequence[Site]
    wait: WaitFacts | None
    may_read: bool
    may_unlock: bool
    daemon: bool
    main: bool | None  # None if `threading` does not know it
    channels: Sequence[tuple[int, int]] = ()  # the descriptors that it has in hand, each with its distance
    variables: Sequence[Sequence[tuple[str, str]]] = ()  # of each frame of `stack`, on request
    running_task: str = ""
    looping: bool = False


class LockFacts(Record):
    name: str
    holder: ThreadFacts
    taken_at: Site
    subject: int = 0
    task: int = 0


class FileLockFacts(Record):
    descriptor: int  # or -1 for a file whose existence is the lock
    inode: int
    holder: ThreadFacts
    taken_at: Site


class DeadHolder(Record):
    who: ThreadFacts
    numbers: Sequence[int]  # of the open descriptors that its code could get at


class Snapshot(Answering):
    threads: Sequence[LiveThread] = ()
    ended: Sequence[ThreadFacts] = ()
    held_at_fork: Sequence[LockFacts] = ()
    held: Sequence[LockFacts] = ()
    dead_holders: Sequence[DeadHolder] = ()
    file_locks: Sequence[FileLockFacts] = ()
    complete: bool = True  # false if the heap was too large to look through
