"""What the processes of a schedule tell each other. Each event names the process that it is about."""

from __future__ import annotations

from ....wire.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...core.operations import Touch


class Begins(Record):
    actor: str
    now: int  # in this and the others: virtual time, as its author has it
    pid: int


class Steps(Record):
    """It is about to do that. What it has announced before is done by now."""

    actor: str
    now: int
    site: int
    verb: str
    file: str
    touches: tuple[Touch, ...]


class Changes(Record):
    """It has done something without a step, such as closing a pipe, and that may end a wait."""

    actor: str
    now: int
    touches: tuple[Touch, ...]


class GivesWay(Record):
    actor: str
    now: int


class Waits(Record):
    """None of its threads can run."""

    actor: str
    now: int
    touches: tuple[Touch, ...]  # A step that conflicts with these may end the wait.
    deadline: int | None  # these three are of its earliest timed wait
    duration: int
    is_a_sleep: bool
    hears_outside: bool  # Something that takes no turns may end the wait, so time must be real.


class Wakes(Record):
    """Something outside has ended its wait, or real time has."""

    actor: str
    now: int


class Stalls(Record):
    """It has had the turn for long without a step, and loses it."""

    actor: str
    now: int


class Ends(Record):
    actor: str
    now: int
    is_dying: bool  # Its descriptors are still open, so the next process waits a moment.


class LetsGo(Record):
    actor: str
    now: int


if TYPE_CHECKING:
    Event = Begins | Steps | Changes | GivesWay | Waits | Wakes | Stalls | Ends | LetsGo
