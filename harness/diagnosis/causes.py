"""Choose the cause of a hang: the first rule that applies, the surest first."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from ..model.evidence import Evidence
from ..model.results import Cause, CauseKind
from . import connections, fork_handlers, held_locks, missing_workers, native_threads, pools, unanswered
from .wait_graph import Node, WaitGraph

_Rule = Callable[[WaitGraph, list[Node]], Cause | None]

_RULES = (
    held_locks.holder_is_gone,
    held_locks.cycle,
    missing_workers.lost_at_fork,
    fork_handlers.on_its_own_worker,
    native_threads.worker_exited,
    missing_workers.worker_exited,
    connections.pipe_full,
    unanswered.interrupted,
    pools.exhausted,
    connections.peer_wait,
    connections.own_end,
    unanswered.own_signal,
)
# An idle thread may wait on a dead worker for ever and do no harm, but these are faults wherever they are.
_RULES_FOR_ANY_THREAD = (held_locks.holder_is_gone, held_locks.cycle)
_RULES_IF_MAIN_IS_STUCK = (
    missing_workers.lost_at_fork,
    connections.pipe_full,
    connections.own_end,
    unanswered.own_signal,
)
# What these rest on stays true whatever else is going on. The others also need to know what is not there.
_RULES_FROM_FACTS_ALONE = (*_RULES_FOR_ANY_THREAD, missing_workers.lost_at_fork, connections.pipe_full)


def diagnose(evidence: Evidence) -> Cause:
    """What the main thread waits for, directly or not, comes first: that is why the run does not end."""
    graph = WaitGraph(evidence)
    chain = graph.chain()
    cause = _first_that_applies(graph, chain)
    involved = [node for node in [*graph.nodes, *graph.tasks] if node.thread.tid in set(cause.threads[:8])]
    return _with_tasks_apart(graph, _at_users_line(_tied_to_main(graph, chain, cause), [*involved, *chain[:1]]))


def _with_tasks_apart(graph: WaitGraph, cause: Cause) -> Cause:
    """The rules name a task as they do a thread."""
    loops = {task.thread.tid: task.loop.thread.tid for task in graph.tasks if task.loop}
    threads = tuple(dict.fromkeys(loops.get(tid, tid) for tid in cause.threads))
    return replace(cause, threads=threads, tasks=tuple(dict.fromkeys(tid for tid in cause.threads if tid in loops)))


def _tied_to_main(graph: WaitGraph, chain: list[Node], cause: Cause) -> Cause:
    """Where the cause lies further down the chain, say what it holds up: that is where the test's name is."""
    main, threads = chain[0] if chain else None, set(cause.threads)
    main = main.needs[0] if main and main.runs_a_loop and main.needs else main
    if main is None or main.thread.wait is None or main.thread.exiting or main.thread.tid in threads:
        return cause
    if cause.kind is CauseKind.UNKNOWN or not any(node.thread.tid in threads for node in chain):
        return cause
    return replace(cause, summary=f"{cause.summary} As a result, {graph.waiting(main)}.")


def _at_users_line(cause: Cause, nodes: list[Node]) -> Cause:
    stacks = [*(node.thread.frames for node in nodes[:-1]), *(node.thread.started_at for node in nodes[:-1])]
    stacks = [(cause.at,) if cause.at else (), *stacks, *(node.thread.frames for node in nodes[-1:])]
    return replace(cause, at=next((frame for stack in stacks for frame in stack if frame.origin == "user"), cause.at))


def _attempts(graph: WaitGraph, chain: list[Node]) -> Iterator[tuple[_Rule, list[Node]]]:
    """Each rule with the threads and tasks that it is to consider, in the order in which they are tried."""
    on_chain = set(chain)
    others = [node for node in [*graph.nodes, *graph.tasks] if node not in on_chain]
    yield from ((rule, chain) for rule in _RULES)
    yield from ((rule, others) for rule in _RULES_FOR_ANY_THREAD)
    yield unanswered.exit_blocked, chain
    if chain and graph.is_stuck(chain[0]):
        stuck = list(filter(graph.is_stuck, others))
        yield from ((rule, stuck) for rule in _RULES_IF_MAIN_IS_STUCK)
        if able := [other for node in chain for other in graph.able_to_end(node)]:
            yield pools.exhausted, graph.chain(able)  # whoever could still signal may be waiting for a slot


def _first_that_applies(graph: WaitGraph, chain: list[Node]) -> Cause:
    is_complete = not any(node.process.incomplete for node in chain)
    for rule, nodes in _attempts(graph, chain):
        if (is_complete or rule in _RULES_FROM_FACTS_ALONE) and (cause := rule(graph, nodes)):
            return cause
    if chain and is_complete and (cause := unanswered.never_signalled(graph)):
        return cause
    return unanswered.unknown(graph)
