"""Who takes steps: an actor as the strategies see it, and a thread as the scheduler sees it."""

from __future__ import annotations

from _thread import allocate_lock

from ...originals import Real
from ...wire.record import Record
from .fairness import Pace
from .operations import BEGINNING, Deed, Operation, Site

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

        # These are only kept for a strategy that `sees_objects`.
        self.touches: Sequence[Touch] = ()  # what its next step is known to touch
        self.other_touches: list[Touch] | None = None  # what its step has turned out to touch as well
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


RUNNING = NativeCall(b"running\n")  # also for code that has no switch points


class Inputs:
    """Descriptors or memory that a thread waits on in the scheduler, which must look for itself when that is over."""

    is_a_loops = False  # those of an event loop, between two of its turns
    touches: tuple[Touch, ...] = ()  # beside the descriptors: what another process must touch to end the wait

    def are_ready(self) -> bool:
        raise NotImplementedError

    def descriptors(self) -> list[int]:
        return []


class Gate:
    """A thread sleeps at its gate while another has the turn."""

    def __init__(self) -> None:
        self.lock = allocate_lock()
        acquire(self.lock)
        self.needs_waking = False  # The thread may be asleep here without a time limit.

    def open(self) -> None:
        try:
            release(self.lock)
        except RuntimeError:  # It is open already.
            pass


class Wait:
    """A thread's current wait in the scheduler, or else its last one."""

    def __init__(self) -> None:
        self.subject: int | None = None  # the id of a lock, a queue or a thread
        self.inputs: Inputs | None = None
        self.deadline = self.duration = 0  # in virtual microseconds, if it has a time limit
        self.is_a_sleep = False
        self.early_ends = 0  # how many of the thread's waits have run out although another thread could run


class ThreadActor(Actor):
    def __init__(self, name: str, pace: Pace) -> None:
        super().__init__(name)
        self.gate, self.wait, self.pace = Gate(), Wait(), pace
        self.ident = self.tid = 0
        self.started = self.forks = 0  # how many threads and processes it has made, which gives them their names
        self.daemon = self.ended = False
        self.thread: Any = None  # a weak reference, if `threading` started it
        self.place = BEGINNING  # the last site in traced code
        self.visits: dict[object, int] = {}  # see `thinning.py`
        self.coasts = False  # It is also `quiet` then.
        self.is_native = False  # A library has started it.
        self.is_in_a_library = (
            False  # It has called the scheduler from native code, and can go on there without the GIL.
        )
        self.deed: Deed | None = None  # its current step, if a story will be told
        self.skimmed: Any = None  # a frame whose loop runs untraced until this thread's next step

        self.busy = False  # It is inside the scheduler or parked, so a signal handler on it is not under control.
        self.quiet = 0  # While this is above 0, it passes switch points by.
        self.keeps_turn = False  # It stays quiet when it starts a thread.
        self.may_be_away = False  # It may have lost its turn, by blocking in native code.
        self.call = NativeCall()  # in which it was last away
        self.questions = 0  # that native code has put to the scheduler
        self.waits_for_real = False  # The scheduler has just sent it into the kernel's wait.
        self.is_in_a_callback = False  # Native code has called the scheduler, and could not take an exception.
        self.interruption: BaseException | None = None  # what a signal handler raised while it was parked

    @property
    def latest_child(self) -> str:
        """The name of the first thread in the last process that it has made."""
        return f"{self.name}f{self.forks}"

    def raise_interruption(self) -> None:
        error = self.interruption
        if error is not None and not self.is_in_a_callback:
            self.interruption = None
            raise error
