"""The cause in which every slot of a semaphore, a connection pool or an executor is taken."""

from __future__ import annotations

from collections.abc import Sequence

from ..model.evidence import Pool, Taker, Wait
from ..model.results import Cause, CauseKind
from . import phrases
from .wait_graph import Node, WaitGraph, waits_of

_MOST_TAKERS = 3


def exhausted(graph: WaitGraph, nodes: Sequence[Node]) -> Cause | None:
    for node, wait in waits_of(nodes):
        if wait.pool is None or not _stays_empty(graph, node, wait.pool):
            continue
        pool = wait.pool
        takers = sorted(dict.fromkeys(_takers(graph, node, pool)), key=lambda pair: pair[0] is not node)
        holds = [_hold(graph, node, other, taker) for other, taker in takers[: _MOST_TAKERS + 1]]
        more = "; and others" if len(holds) > _MOST_TAKERS else ""
        who = f": {'; '.join(holds[:_MOST_TAKERS])}{more}." if holds else _unseen(wait)
        return Cause(
            CauseKind.POOL_EXHAUSTED,
            f"{graph.waiting(node)}, {_shortage(pool)}{who}",
            "Do not let a pool's jobs wait for other jobs of that pool: use a second pool, or more workers."
            if pool.executor
            else "Give each slot back on every path, best with `with`, and before asking for another.",
            node.here,
            tuple(dict.fromkeys([node.thread.tid, *(other.thread.tid for other, _ in takers)])),
        )
    return None


def _takers(graph: WaitGraph, node: Node, pool: Pool) -> list[tuple[Node, Taker]]:
    return [(other, taker) for taker in pool.takers if (other := graph.find(node.process.pid, taker.tid))]


def _stays_empty(graph: WaitGraph, node: Node, pool: Pool) -> bool:
    """A busy pool is often full for a while. Without a proof, nobody may be on the way to giving a slot back."""
    if graph.is_stuck(node):
        return True
    others = graph.siblings(node)
    if not pool.takers:
        others += [task for task in graph.tasks if task.process is node.process]
    if graph.may_yet_be_ended(node) or any(other.is_at_work for other in others):
        return False
    takers = node.needs + [other for other, _ in _takers(graph, node, pool)]
    return not takers or all(other is node or _is_held_up(other) for other in graph.chain(takers))


def _is_held_up(node: Node) -> bool:
    """A wait for a slot counts even if it has a timeout."""
    return node.is_blocked or bool(node.thread.wait and node.thread.wait.pool)


def _shortage(pool: Pool) -> str:
    slot, taken = ("worker", "busy") if pool.executor else ("slot", "taken")
    of = f" of the {pool.name}" if pool.name else ""
    slots = {0: f"every {slot}{of} is", 1: f"the only {slot}{of} is"}.get(pool.size, f"all {pool.size} {slot}s{of} are")
    queued = f"the job {pool.queued_job}, which would end that wait," if pool.queued_job else "its job"
    return f"but {queued} cannot start, because {slots} {taken}" if pool.executor else f"and {slots} {taken}"


def _hold(graph: WaitGraph, waiter: Node, node: Node, taker: Taker) -> str:
    name = f"{graph.name(node)} itself" if node is waiter else graph.name(node)
    if taker.at is None:
        if node is waiter:
            return f"{graph.name(node)} is itself a worker"
        return graph.waiting(node) if node.thread.wait else f"{name} runs"
    took = f"{name} took one{phrases.within((taker.at,))}"
    if taker.variable:
        took = f"{name} still has `{taker.variable}`, from `{taker.at.source}`{phrases.within((taker.at,))}"
    waits = node is not waiter and node.thread.wait
    return f"{took}, and {graph.waiting(node).removeprefix(graph.name(node) + ' ')}" if waits else took


def _unseen(wait: Wait) -> str:
    ended = phrases.listed(sorted(party.name for party in wait.gone))
    return ". Nobody is seen to hold one, so an earlier use may not have given it back." + (
        f" It was used by {ended}, now ended." if ended else ""
    )
