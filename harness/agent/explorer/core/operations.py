"""What an actor does in one step, and the place in the code at which it does that."""

from __future__ import annotations

from ...wire.record import Record

SYNC = "<sync>"  # the key of every operation on a lock, a queue or a thread
CHOICE = "<choice>"  # the key of every place at which a value is chosen
READS, WRITES, CALLS, LOOPS, LEAVES = "reads", "writes", "calls", "loops", "leaves"
# What an event loop does where its timing is chosen. At the first two, a further timer is within reach.
WAKES, NEAR_A_TIMER, TURNS, SEES_INPUT = "wakes", "turns near a timer", "turns", "sees input"
LATE, WITHHOLDS, OUTRUNS = "late", "withholds", "outruns"  # how it departs from the plain timing
FOR_LAP, WHILE_LAP = 1, 10  # a `while` loop is more likely to wait for another thread


class Site:
    __slots__ = ("file", "id", "is_local", "key", "lap", "line", "synced", "verb")

    def __init__(
        self, number: int, key: str, verb: str, lap: int, file: str, line: int, is_local: bool = False
    ) -> None:
        self.id, self.key, self.verb, self.lap, self.file, self.line = number, key, verb, lap, file, line
        self.is_local = is_local  # its key is only the name of a local variable
        self.synced: dict[str, Site] = {}

    def sync(self, verb: str) -> Site:
        """The site of an operation that the scheduler sees, reached from this one."""
        self.synced[verb] = site = Site(hash((self.id, verb)), SYNC, verb, 0, self.file, self.line)
        return site

    @property
    def name(self) -> str:
        """The same on every machine."""
        return f"{self.file.rpartition('/')[2]}:{self.line}"


BEGINNING = Site(0, SYNC, "begins", 0, "", 0)


class Operation(Record):
    actor: str
    kind: str  # the verb of its site
    object: tuple[str, int]  # the key of its site, and the id of what it works on, or 0 if that is not known
    place: Site
