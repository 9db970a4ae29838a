"""Causes in which a thread needs something from a thread that can never give it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..model.evidence import Fate, Frame, Party, WaitKind
from ..model.results import Cause, CauseKind
from . import phrases
from .wait_graph import Node, WaitGraph


def fork_site(graph: WaitGraph, lost: Party) -> Frame | None:
    nodes = graph.by_process.get(lost.lost_in)
    fork = nodes[0].process.fork if nodes else None
    return phrases.own_frame(fork.frames) if fork else None


def holder_is_gone(graph: WaitGraph, nodes: Sequence[Node]) -> Cause | None:
    for node in nodes:
        wait = node.thread.wait
        if wait is None or wait.holder is None or wait.holder.fate is Fate.ALIVE or wait.handed_on:
            continue
        if wait.holder.fate is Fate.ENDED and not wait.holder.ending and graph.may_yet_be_ended(node):
            continue  # another thread may release it
        holder, waiting = wait.holder, graph.waiting(node)
        taken = f"{phrases.party(holder, node.process.pid)} took it{phrases.at(wait.taken_at)}"
        if holder.fate is Fate.LOST:
            if holder.name == node.thread.name:  # the child has started its own
                taken = f"an earlier {taken}"
            return node.cause(
                CauseKind.LOCK_HELD_AT_FORK,
                f"{waiting}, but {taken} and still held it at the fork{phrases.at(fork_site(graph, holder))}. "
                "That thread does not exist in the child, so the lock is never released.",
                "Hold the lock across the fork, or make a new one in the child, with os.register_at_fork.",
                wait.taken_at,
                holder,
            )
        return node.cause(
            CauseKind.OWNER_EXITED,
            f"{waiting}, but {taken} and {phrases.ending(holder)} without releasing it.",
            "Take the lock in a `with` block, so that every way out releases it."
            if holder.tid
            else "A lock does not survive its process: let the process end cleanly, or use a file lock.",
            wait.taken_at,
            holder,
        )
    return None


def cycle(graph: WaitGraph, nodes: Sequence[Node]) -> Cause | None:
    for members in graph.cycles(nodes):
        # Idle helpers can wait for each other's signals and harm nobody.
        idle = all(graph.owing(node) for node in members) and set(members).isdisjoint(graph.chain())
        if idle or _is_one_pool(members):
            continue
        if len(members) > 1:
            return _lock_cycle(graph, members)
        if cause := _self_wait(graph, members[0]):
            return cause
    return None


def _only_joins_tasks(node: Node) -> bool:
    wait = node.thread.wait
    joins = wait is not None and wait.kind in (WaitKind.TASKS, WaitKind.FUTURE) and not wait.pool
    return joins and all(other.task for other in node.needs)


def _is_one_pool(members: list[Node]) -> bool:
    """All wait for a slot of the pool whose slots they have. More slots would help, except a lone worker's Future."""
    waits = [node.thread.wait for node in members if node.thread.wait and not _only_joins_tasks(node)]
    pool = waits[0].pool if waits else None
    if pool is None or (pool.executor and pool.size == 1 and not pool.queued_job):
        return False
    return all(wait.pool and wait.pool.takers == pool.takers for wait in waits)


def _lock_cycle(graph: WaitGraph, members: list[Node]) -> Cause:
    steps = []
    for node, following in zip(members, [*members[1:], members[0]], strict=True):
        wait = node.thread.wait
        assert wait is not None
        step = graph.waiting(node)
        if wait.holder:
            step += (
                f", which {graph.name(following)} {'took' + phrases.at(wait.taken_at) if wait.taken_at else 'holds'}"
            )
        elif wait.kind not in (WaitKind.THREAD, WaitKind.PROCESS, WaitKind.EXIT, WaitKind.TASKS, WaitKind.EVENT_LOOP):
            step += f", which needs {graph.name(following)}"
        steps.append(step)
    shown = steps if len(steps) <= 4 else [*steps[:3], f"and so on, through {len(steps) - 3} more"]
    who = " and ".join(sorted({"tasks" if node.task else "threads" for node in members}))
    kinds = {node.thread.wait.kind for node in members if node.thread.wait}
    holders = [node for node in members if node.thread.wait and node.thread.wait.holder]
    if WaitKind.IMPORT in kinds:
        hint = "Do not wait for another thread while a module is being imported: move that work into a function."
    elif WaitKind.GIL in kinds:
        hint = "Release the GIL before waiting for the native lock."
    elif len(holders) == len(members):
        hint = "Take the locks in the same order everywhere, or hold only one at a time."
    else:
        hint = "Release the lock before waiting for work that needs it." if holders else "Let only one of them wait."
    return Cause(
        CauseKind.LOCK_CYCLE,
        f"{len(members)} {who} wait for each other: {'; '.join(shown)}.",
        hint,
        (holders or members)[0].here,
        tuple(node.thread.tid for node in members),
    )


def _self_wait(graph: WaitGraph, node: Node) -> Cause | None:
    wait = node.thread.wait
    assert wait is not None
    # Taking a lock twice is also how a thread parks itself until another one releases it.
    may_be_parked = wait.kind in (WaitKind.LOCK, WaitKind.SHARED_LOCK) and not wait.scoped
    lost_its_releaser = any(party.fate is Fate.LOST or party.ending for party in wait.gone)
    if may_be_parked and (lost_its_releaser or not graph.is_stuck(node) or node not in graph.chain()):
        return None
    waiting = graph.waiting(node)
    if wait.holder and (taker := graph.find(node.process.pid, wait.holder.task)):
        blocker = f" in task {node.thread.running_task}" if node.thread.running_task else ""
        summary = (
            f"{waiting}, and so blocks its event loop{blocker}. But {graph.name(taker)} took that lock"
            f"{phrases.at(wait.taken_at)}, and needs the loop to go on."
        )
        cause = node.cause(CauseKind.SELF_WAIT, summary, "Do not await while holding a thread's lock: use the loop's.")
        return replace(cause, threads=(node.thread.tid, taker.thread.tid))
    if wait.holder:
        taken = f"took itself{phrases.at(wait.taken_at)}" if wait.taken_at else "already holds"
        summary, hint = f"{waiting}, which it {taken}.", "Release it first, or use a re-entrant lock."
        if remark := phrases.interruption(wait.interruption):
            summary, hint = summary + remark, phrases.HANDLER_HINT
    elif node.task:
        summary, hint = f"{waiting}, that is, for itself.", "Leave the current task out of those that it awaits."
    elif wait.tasks or any(f.function == "_run_once" and f.origin == "standard" for f in node.thread.frames):
        summary = f"{waiting}, and so blocks the very event loop that must run the code that would end that wait."
        hint = "On the loop's own thread, await: do not block."
    else:
        summary = f"{waiting}, but it is itself the only worker that could run it."
        hint = "Do not wait for a pool's task from inside that pool: call the function directly, or use another pool."
    return node.cause(CauseKind.SELF_WAIT, summary, hint)
