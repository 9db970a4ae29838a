"""What an actor does in one step, and the place in the code at which it does that."""

from __future__ import annotations

from ...cpython.sites import steps
from ...wire.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterable, Tuple

    from ...cpython.sites.actions import Action

    Touch = Tuple[int, str, bool]  # the number of an object, the attribute or key in it, and whether it may change

SYNC = "<sync>"  # the key of every operation on a lock, a queue or a thread
CHOICE = "<choice>"  # the key of every place at which a value is chosen
PIPE, SOCKET = "<a pipe", "<a socket"  # the keys of operations on those
MEMORY, ATOMIC = "<shared memory", "<an atomic variable"  # the keys of single instructions in native code
READS, WRITES, CALLS, LOOPS, LEAVES = steps.READS, steps.WRITES, steps.CALLS, steps.LOOPS, steps.LEAVES
LETS_GO, RETURNS, COMPUTES = steps.LETS_GO, steps.RETURNS, steps.COMPUTES
ENDS, PRINTS, STOPS_WAITING = "ends", "prints", "stops waiting"
BEGINS_A_START, COMPLETES_A_START = "creates the new thread", "marks the new thread as started"
FIRES, HAS_FIRED = "calls the timer's function", "has called the timer's function"
_MINOR = frozenset(
    [LETS_GO, RETURNS, COMPUTES, ENDS, PRINTS, STOPS_WAITING, BEGINS_A_START, COMPLETES_A_START, FIRES, HAS_FIRED]
)
# What an event loop does where its timing is chosen. At the first two, a further timer is within reach.
WAKES, NEAR_A_TIMER, TURNS, SEES_INPUT = "wakes", "turns near a timer", "turns", "sees input"
NATIVE = "<native>"  # in the place of a function's name, where a stack has a library and an offset
TAKES_THE_GIL = "takes the GIL"
WAKES_UP = "wakes up for no reason"  # as a native wait for a condition may
LATE, WITHHOLDS, OUTRUNS = "late", "withholds", "outruns"  # how it departs from the plain timing
FOR_LAP, WHILE_LAP = steps.FOR_LAP, steps.WHILE_LAP

EVERY_OBJECT, WHOLE = 0, ""
READS_ANYTHING, DOES_ANYTHING = (EVERY_OBJECT, WHOLE, False), (EVERY_OBJECT, WHOLE, True)


def conflict(these: Iterable[Touch], those: Iterable[Touch]) -> bool:
    """Whether the order of two steps may matter."""
    for thing, part, writes in these:
        for other, other_part, other_writes in those:
            if (writes or other_writes) and (thing == other or not (thing and other)):  # noqa: SIM102
                if part == other_part or not (part and other_part):
                    return True
    return False


class Site:
    __slots__ = (
        "action", "file", "function", "id", "is_minor", "key", "lap", "line", "offset", "subject_at", "synced",
        "verb",
    )  # fmt: skip

    def __init__(
        self, number: int, key: str, verb: str, lap: int, file: str, line: int, action: Action | None = None
    ) -> None:
        self.id, self.key, self.verb, self.lap, self.file, self.line = number, key, verb, lap, file, line
        self.action = action  # what its instruction does; None for an operation of the scheduler's
        self.function, self.offset = "", 0  # see `scope.function_of`
        # A step at a minor site takes no virtual time and brings no forced switch nearer. So a schedule that does not
        # stop at such sites is the same with them and without them.
        self.is_minor = verb in _MINOR
        self.subject_at: Any = None  # if set, the site is passed by while the values there are plain constants
        self.synced: dict[str, Site] = {}

    def sync(self, verb: str) -> Site:
        """The site of an operation that the scheduler sees, reached from this one."""
        self.synced[verb] = site = Site(hash((self.id, verb)), SYNC, verb, 0, self.file, self.line)
        site.function = self.function
        return site

    @property
    def place(self) -> str:
        """Its name in a replay file, which holds when lines move and when other sites are added."""
        return self.verb if self.action is None else f"{self.function}+{self.offset}"

    @property
    def name(self) -> str:
        """The same on every machine."""
        return f"{self.file.rpartition('/')[2]}:{self.line}"


BEGINNING = Site(0, SYNC, "begins", 0, "", 0)


class Deed(Record):
    """A step of a hook's, as a story tells it."""

    key: str  # the name of what it works on
    touches: tuple[Touch, ...]
    stack: tuple[tuple[str, int, str], ...]
    variable: tuple[str, int] = ("", 0)  # in native code, a static one: its library, and its offset there


class Operation(Record):
    actor: str
    kind: str  # the verb of its site
    object: tuple[str, int]  # the key of its site, and the id of what it works on, or 0 if that is not known
    place: Site
