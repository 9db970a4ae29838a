"""Who takes steps: an actor as the strategies see it, and a thread as the scheduler sees it."""

from __future__ import annotations

from _thread import allocate_lock

from ...originals import Real
from ...wire.record import Record
from .operations import BEGINNING, Operation, Site

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Sequence

    from .operations import Touch

# The explorer's own locks go round the hooks.
acquire: Any = Real.acquire
release: Any = Real.release

MAIN = "0"


class Actor:
    """Whatever has operations of its own. It need not be a thread."""

    # Its name is its ancestry, which is the same in every schedule: 0.2 is the main thread's second thread, and
    # 0.2f1 is what remains of that thread in its first fork.
    def __init__(self, name: str) -> None:
        self.name = name
        self.steps = self.choices = 0
        self.site = BEGINNING  # what it does next
        self.subject = 0  # the id of the lock or queue in that, if any
        self.trail: list[Site] | None = None  # all its steps, if somebody wants them
        self.in_timed_wait = self.timed_out = False

        # Only for a strategy that `sees_objects`.
        self.touches: Sequence[Touch] = ()  # what its next step is known to touch
        self.surprises: list[Touch] | None = None  # what else its step has touched
        self.joined: list[Actor] = []  # whose end it has seen in its step
        self.wanted: Any = None  # a lock that its next step waits for without a time limit

    @property
    def operation(self) -> Operation:
        """What it does next. It is made on demand, because most steps are never looked at."""
        return Operation(self.name, self.site.verb, (self.site.key, self.subject), self.site)

    def races_with(self, other: Operation) -> bool:
        return (self.site.key, self.subject) == other.object


class NativeCall(Record):
    """What a thread is in while it is away from the scheduler."""

    identity: bytes = b""
    is_untimed: bool = False
    is_lock: bool = False  # one that only a thread of this process can release


class Inputs:
    """Descriptors that a thread waits on in the scheduler, which must look for itself when one of them is ready."""

    def are_ready(self) -> bool:
        raise NotImplementedError

    def descriptors(self) -> list[int]:
        raise NotImplementedError


class ThreadActor(Actor):
    call = NativeCall()

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.ident = self.tid = self.started = self.forks = 0
        self.work = 0  # its steps at sites that are not minor
        self.daemon = self.ended = False
        self.thread: Any = None  # a weak reference, if `threading` started it
        self.gate = allocate_lock()  # it sleeps on this while another thread runs
        acquire(self.gate)
        self.place = BEGINNING  # the last site in traced code

        self.busy = False  # it is inside the scheduler or parked, so a signal handler on it is not under control
        self.quiet = 0  # above 0, it passes switch points by
        self.keeps_turn = False  # it stays quiet when it starts a thread
        self.suspect = False  # it may have lost its turn, by blocking in native code
        self.dozing = False  # parked without a time limit
        self.interruption: BaseException | None = None  # what a signal handler raised while it was parked
        self.went_away = (0, 0.0)  # in virtual and in real time

        self.awaits: int | None = None
        self.inputs: Inputs | None = None  # what it waits on
        self.deadline = self.duration = 0  # of a timed wait, in virtual microseconds
        self.sleeps = False
        self.hurried = 0

        self.laps: dict[int, int] = {}
        self.napped = False  # it has looped for long, and others go first
        self.naps = self.napped_at = 0  # how often it has, or has slept alone, and its work at the last time
        self.lately: set[Site] | None = None  # the sites of its loop, once that has gone on for very long
        self.owed: set[Site] = set()  # at each of these it gives way once
        self.refused = (0, 0, 0)  # what it last waited for, at which step, and how often it then found that taken again
        self.loop: Site | None = None
        self.loop_began = (0, 0)  # the time, and its work
        self.lifetime_laps: dict[Site, int] = {}
        self.skimmed: Any = None  # a frame whose loop runs untraced until this thread's next step
        self.counted = 0  # the work that the clock has been charged for

    def raise_interruption(self) -> None:
        error, self.interruption = self.interruption, None
        if error is not None:
            raise error

    def wake(self) -> None:
        try:
            release(self.gate)
        except RuntimeError:  # woken twice
            pass
