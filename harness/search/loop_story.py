"""The part of a story that speaks of tasks and time."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence

from ..agent.explorer.core.operations import OUTRUNS, WITHHOLDS
from ..agent.explorer.driver import log
from ..agent.explorer.driver.log import Delay, Note
from ..inspection.gathering import frames
from ..model.evidence import Frame
from ..model.results import Step

_MOST_DELAYS = 2
_NEAR = 0.002  # seconds
_DEPARTURES = {WITHHOLDS: "does not yet see a ready descriptor", OUTRUNS: "wakes before other threads go on"}


def _place(sites: Sequence[tuple[str, int, str]]) -> Frame | None:
    stack = frames.stack(sites)
    return next((frame for origin in ("user", "library") for frame in stack if frame.origin == origin), None)


def _milliseconds(amount: float) -> str:
    return f"{amount:.{0 if amount > 5 else 1}f} ms"


def steps(entry: Note | Delay, process: int) -> list[Step]:
    """There are none for what asyncio does by itself."""
    if isinstance(entry, Delay):
        late = f"is {_milliseconds(entry.microseconds / 1000)} late" if entry.microseconds > 0 else "wakes on the dot"
        return [Step(log.LOOP, _DEPARTURES.get(entry.departure, late), None, process, late=True)]
    at = _place(entry.stack)
    is_told = at is not None or not (entry.stack or entry.action.endswith(" at"))
    return [Step(entry.name, entry.action, at, process)] if is_told else []


def _named(what: str, sites: Sequence[tuple[str, int, str]], _: float) -> str:
    at = _place(sites)
    return f"{what} at {os.path.basename(at.file)}:{at.line}" if at else what


def _sentence(delay: Delay) -> str:
    if delay.departure == WITHHOLDS:
        return "The loop saw a ready descriptor only in a later turn."
    if delay.departure == OUTRUNS:
        return f"Other threads were slow, so {_named(*delay.timers[0]) if delay.timers else 'a timer'} came first."
    if delay.microseconds > 0:
        return f"The loop was {_milliseconds(delay.microseconds / 1000)} late{_consequence(delay)}."
    return f"The loop woke on the dot{_consequence(delay)}."


def _consequence(delay: Delay) -> str:
    due = [timer for timer in delay.timers if not timer[2]]
    steps = [step for step in delay.steps if _place(step[1])][-1:]
    together = due if len(due) > 1 else [*steps, *due]
    if len(together) > 1:
        return f", so {_listed(together)} came in the same turn"
    ahead = next((timer for timer in delay.timers if timer[2]), None)
    if ahead and ahead[2] < _NEAR:
        return f", which left {_milliseconds(ahead[2] * 1000)} until {_named(*ahead)}"
    return f" for {_named(*due[0])}" if due else ""


def _listed(callbacks: Sequence[tuple[str, Sequence[tuple[str, int, str]], float]]) -> str:
    counts = Counter(_named(*one) for one in callbacks)
    return " and ".join(name if count == 1 else f"{name} ({count} of them)" for name, count in counts.items())


def delays(records: list[object]) -> str:
    """What the loops' lateness brought about."""
    return " ".join(dict.fromkeys(map(_sentence, log.only(Delay, records)[:_MOST_DELAYS])))
