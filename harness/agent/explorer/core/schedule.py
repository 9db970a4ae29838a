"""A schedule: the turns that the actors take, and the values that are chosen for them."""

from __future__ import annotations

from ...wire.record import Record

PAUSED, WAITS, AWAY, LOOPED, ENDED, OPEN = "paused", "waits", "away", "looped", "ended", "runs on"
CHOSE = "chose"
COMPUTING = 1
PROCESS = "p"  # in front of the name of a process's first thread, it names the process as an actor
STUCK, POLLING, SPINNING = "stuck", "polling", "spinning"  # verdicts on a schedule that does not end


class Turn(Record):
    """With the ending `CHOSE` it is no switch: the actor got `value` in its choice number `steps`.

    With `AWAY`, the value is `COMPUTING` if the native code was at work, and not waiting.
    """

    actor: str
    steps: int  # the actor's count of them when its turn ended
    ending: str
    value: int = 0
    # A replay file says where the turn ended, and in which of the actor's visits there. That holds over `steps`.
    place: str = ""
    visits: int = 0


class Loops(Record):
    stretch: int = 1  # how much longer than usual one may run before others go first
    skims: bool = False  # only in older replay files; see `points/tracing.py`
    functions: tuple[str, ...] = ()  # if any, only these have switch points
    thins_after: int | None = None  # so many steps; see `thinning.py`
    coasts_after: int = 0  # so many skipped visits, if it thins
    instructions: tuple[str, ...] = ()  # of native code, that are switch points; see `points/instructions.py`


def process_of(actor: str) -> str:
    """The name of the first thread of the child that an actor is in; nothing for the target's own threads.

    Each such group has a list of turns to itself, and so have the actors that are processes.
    """
    if actor.startswith(PROCESS):
        return PROCESS
    head, fork, rest = actor.rpartition("f")
    return fork and head + fork + rest.partition(".")[0]
