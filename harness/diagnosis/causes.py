"""Choose the cause of a hang: the first rule that applies, the surest first."""

from __future__ import annotations

from ..model.evidence import Evidence
from ..model.results import Cause
from . import held_locks, missing_workers, unanswered
from .wait_graph import WaitGraph

_RULES = (
    held_locks.holder_is_gone,
    held_locks.cycle,
    held_locks.task_cycle,
    missing_workers.lost_at_fork,
    missing_workers.worker_exited,
    unanswered.pipe_full,
    unanswered.own_signal,
)
# An idle thread may wait on a dead worker for ever and do no harm, but these are faults wherever they are.
_RULES_FOR_ANY_THREAD = (held_locks.holder_is_gone, held_locks.cycle, held_locks.task_cycle)
_RULES_IF_ALL_SLEEP = (missing_workers.lost_at_fork, unanswered.pipe_full, unanswered.own_signal)


def diagnose(evidence: Evidence) -> Cause:
    """What the main thread waits for, directly or not, comes first: that is why the run does not end."""
    graph = WaitGraph(evidence)
    chain = graph.chain()
    on_chain = set(chain)
    others = [node for node in graph.nodes if node not in on_chain]
    attempts = [(rule, chain) for rule in _RULES] + [(rule, others) for rule in _RULES_FOR_ANY_THREAD]
    attempts.append((unanswered.exit_blocked, chain))
    attempts += [(rule, others) for rule in _RULES_IF_ALL_SLEEP if evidence.proven]
    for rule, nodes in attempts:
        if cause := rule(graph, nodes):
            return cause
    return (unanswered.never_signalled(graph) if graph.nodes else None) or unanswered.unknown(graph)
