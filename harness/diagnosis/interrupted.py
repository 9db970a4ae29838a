"""The result of a run that a signal to the harness, or to pytest, cut short."""

from __future__ import annotations

from dataclasses import replace

from ..kit.outcome import Outcome
from ..model.results import Cause, CauseKind, Result

_BY_THE_SIGNAL = (2, 15)  # SIGINT and SIGTERM
_SOMEBODY_ENDED = (CauseKind.WORKER_EXITED, CauseKind.OWNER_EXITED)


def mark(result: Result, *, reached_the_tree: bool = False) -> Result:
    """If the signal may have `reached_the_tree` too, those that died of it are no cause."""
    cause, ended = result.cause, result.evidence.ended
    victims = reached_the_tree and any(one.party.signal in _BY_THE_SIGNAL for one in ended)
    if cause and cause.kind in _SOMEBODY_ENDED and victims:
        summary = "Some of the processes died of the same signal before they could be looked at."
        hint = "Set a deadline, or a stall time, shorter than the time after which the run is stopped."
        cause = Cause(CauseKind.UNKNOWN, summary, hint, cause.at, cause.threads, cause.tasks)
        result = replace(result, next_step=hint)
    message = f"Interrupted by a signal. {result.message}".strip()
    return replace(result, outcome=Outcome.TIMED_OUT, message=message, cause=cause)
