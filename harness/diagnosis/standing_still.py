"""What can be said of a run without a proof: that it stood still at its deadline, or that it is probably stuck."""

from __future__ import annotations

from ..model.evidence import Activity
from ..model.results import CauseKind, Result
from .wait_graph import WaitGraph

# A cycle, or a wait for somebody who is gone. Slowness alone gives none of these.
_LASTING = (
    CauseKind.LOCK_CYCLE,
    CauseKind.SELF_WAIT,
    CauseKind.WORKER_EXITED,
    CauseKind.OWNER_EXITED,
    CauseKind.LOCK_HELD_AT_FORK,
    CauseKind.LOST_AT_FORK,
)


def stands_still(result: Result) -> bool:
    """The main thread is held up by a named cause, and neither it nor any thread that it waits for computes."""
    cause = result.cause
    if cause is None or cause.kind is CauseKind.UNKNOWN:
        return False
    chain = WaitGraph(result.evidence).chain()
    is_about_the_chain = any(node.thread.tid in cause.threads or node.thread.tid in cause.tasks for node in chain)
    return is_about_the_chain and not any(one.thread.activity is Activity.SPINNING and not one.polls for one in chain)


def is_probably_stuck(result: Result, seconds: float) -> bool:
    """Whether a cycle or a dead worker has stood for so long. One that has only just died may yet be replaced."""
    cause = result.cause
    if cause is None or cause.kind not in _LASTING:
        return False
    return all(result.seconds - (party.ended_after or 0.0) >= seconds for party in cause.gone)
