"""Causes in which a thread needs something from a thread that can never give it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from ..model.evidence import Fate, Frame, Party, Primitive, Wait, WaitKind
from ..model.results import Cause, CauseKind
from . import phrases
from .wait_graph import Node, WaitGraph, has_lost_a_signaller, waits_of

# The words for these waits already say whom the thread needs.
_JOINS = (WaitKind.THREAD, WaitKind.PROCESS, WaitKind.EXIT, WaitKind.TASKS, WaitKind.EVENT_LOOP)
_NATIVE_HINTS = {
    Primitive.READ_LOCK: "Release the write side before taking the read side.",
    Primitive.WRITE_LOCK: "Release the lock before taking its write side: a reader cannot become a writer.",
    Primitive.ONCE: "The function that runs once must not lead back to the same call.",
    Primitive.STATIC_GUARD: "The initialiser of a static local must not lead back to that variable.",
}


def fork_site(graph: WaitGraph, lost: Party) -> Frame | None:
    nodes = graph.by_process.get(lost.lost_in)
    fork = nodes[0].process.fork if nodes else None
    return phrases.own_frame(fork.frames) if fork else None


def holder_is_gone(graph: WaitGraph, nodes: Sequence[Node]) -> Cause | None:
    for node, wait in waits_of(nodes):
        if wait.holder is None or wait.holder.fate is Fate.ALIVE or wait.handed_on or graph.may_be_unlocked(node):
            continue
        if wait.holder.fate is Fate.ENDED and not wait.holder.ending and graph.may_yet_be_ended(node):
            continue  # another thread may release it
        holder, waiting = wait.holder, graph.waiting(node)
        taken = f"{phrases.party(holder, node.process.pid)} took it{phrases.at(wait.taken_at)}"
        if holder.fate is Fate.LOST:
            at_fork = "pthread_atfork" if wait.kind is WaitKind.MUTEX else "os.register_at_fork"
            if holder.name == node.thread.name:  # the child has started its own
                taken = f"an earlier {taken}"
            return node.cause(
                CauseKind.LOCK_HELD_AT_FORK,
                f"{waiting}, but {taken} and still held it at the fork{phrases.at(fork_site(graph, holder))}. "
                "That thread does not exist in the child, so the lock is never released.",
                f"Hold the lock across the fork, or make a new one in the child, with {at_fork}.",
                wait.taken_at,
                holder,
            )
        return node.cause(
            CauseKind.OWNER_EXITED,
            f"{waiting}, but {taken} and {phrases.ending(holder)} without releasing it.",
            _release_hint(wait, holder),
            wait.taken_at,
            holder,
        )
    return None


def _release_hint(wait: Wait, holder: Party) -> str:
    if wait.kind is WaitKind.FILE_LOCK:
        return "Release the lock in a `finally` block. A lock file outlives even its process, and `flock` does not."
    if not holder.tid:
        return "A lock does not survive its process: let the process end cleanly, or use a file lock."
    scope = "with a guard object" if wait.kind is WaitKind.MUTEX else "in a `with` block"
    return f"Take the lock {scope}, so that every way out releases it."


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


def _only_needs_tasks(node: Node, wait: Wait) -> bool:
    """It waits for the end, the result or the signal of tasks, and so is held up by whatever holds them up."""
    is_for_tasks = wait.kind in (WaitKind.TASKS, WaitKind.FUTURE) or (wait.owed_by and not wait.holder)
    return bool(is_for_tasks) and not wait.pool and all(other.task for other in node.needs)


def _is_one_pool(members: list[Node]) -> bool:
    """All wait for a slot of the pool whose slots they have. More slots would help, except a lone worker's Future."""
    pools = [wait.pool for node, wait in waits_of(members) if not _only_needs_tasks(node, wait)]
    first = pools[0] if pools else None
    if first is None or not all(pool and pool.takers == first.takers for pool in pools):
        return False
    is_lone_worker = first.executor and first.size == 1 and not first.queued_job
    return not is_lone_worker or any(map(_awaits_a_signal, members))


def _awaits_a_signal(node: Node) -> bool:
    wait = node.thread.wait
    return wait is not None and not wait.pool and wait.kind not in (WaitKind.TASKS, WaitKind.FUTURE)


def _lock_cycle(graph: WaitGraph, members: list[Node]) -> Cause:
    following = dict(pairwise([*members, members[0]]))
    steps = [_step(graph, node, wait, following[node]) for node, wait in waits_of(members)]
    shown = steps if len(steps) <= 4 else [*steps[:3], f"and so on, through {len(steps) - 3} more"]
    who = " and ".join(sorted({"tasks" if node.task else "threads" for node in members}))
    at_locks = [node for node, wait in waits_of(members) if wait.holder]
    return Cause(
        CauseKind.LOCK_CYCLE,
        f"{len(members)} {who} wait for each other: {'; '.join(shown)}.",
        _cycle_hint([wait for _, wait in waits_of(members)]),
        (at_locks or members)[0].here,
        tuple(node.thread.tid for node in members),
    )


def _step(graph: WaitGraph, node: Node, wait: Wait, following: Node) -> str:
    if wait.holder:
        holds = f"took{phrases.at(wait.taken_at)}" if wait.taken_at else "holds"
        return f"{graph.waiting(node)}, which {graph.name(following)} {holds}"
    return graph.waiting(node) if wait.kind in _JOINS else f"{graph.waiting(node)}, which needs {graph.name(following)}"


def _cycle_hint(waits: list[Wait]) -> str:
    kinds = {wait.kind for wait in waits}
    if WaitKind.IMPORT in kinds:
        return "Do not wait for another thread while a module is being imported: move that work into a function."
    if WaitKind.GIL in kinds:
        return "Release the GIL before waiting for the native lock."
    if all(wait.holder for wait in waits):
        return "Take the locks in the same order everywhere, or hold only one at a time."
    if any(wait.holder for wait in waits):
        return "Release the lock before waiting for work that needs it."
    return "Let only one of them wait."


def _self_wait(graph: WaitGraph, node: Node) -> Cause | None:
    wait = node.thread.wait
    assert wait is not None
    if _may_be_parked(graph, node, wait):
        return None
    if wait.holder:
        return _own_lock(graph, node, wait, wait.holder)
    waiting = graph.waiting(node)
    if node.task:
        summary, hint = f"{waiting}, that is, for itself.", "Leave the current task out of those that it awaits."
    elif wait.tasks or any(f.function == "_run_once" and f.origin == "standard" for f in node.thread.frames):
        summary = f"{waiting}, and so blocks the very event loop that must run the code that would end that wait."
        hint = "On the loop's own thread, await: do not block."
    else:
        summary = f"{waiting}, but it is itself the only worker that could run it."
        hint = "Do not wait for a pool's task from inside that pool: call the function directly, or use another pool."
    return node.cause(CauseKind.SELF_WAIT, summary, hint)


def _may_be_parked(graph: WaitGraph, node: Node, wait: Wait) -> bool:
    """Taking a lock twice is also how a thread parks itself until another one releases it."""
    if wait.kind not in (WaitKind.LOCK, WaitKind.SHARED_LOCK) or wait.scoped:
        return False
    return has_lost_a_signaller(wait) or not graph.is_stuck(node) or node not in graph.chain()


def _own_lock(graph: WaitGraph, node: Node, wait: Wait, holder: Party) -> Cause:
    """The thread has taken the lock itself, or one of its tasks has."""
    waiting = graph.waiting(node)
    if taker := graph.find(node.process.pid, holder.task):
        blocker = f" in task {node.thread.running_task}" if node.thread.running_task else ""
        summary = (
            f"{waiting}, and so blocks its event loop{blocker}. But {graph.name(taker)} took that lock"
            f"{phrases.at(wait.taken_at)}, and needs the loop to go on."
        )
        cause = node.cause(CauseKind.SELF_WAIT, summary, "Do not await while holding a thread's lock: use the loop's.")
        return replace(cause, threads=(node.thread.tid, taker.thread.tid))
    taken = f"took itself{phrases.at(wait.taken_at)}" if wait.taken_at else "already holds"
    remark = phrases.interruption(wait.interruption)
    hint = phrases.HANDLER_HINT if remark else "Release it first, or use a re-entrant lock."
    if wait.primitive in _NATIVE_HINTS:
        hint = _NATIVE_HINTS[wait.primitive]
    return node.cause(CauseKind.SELF_WAIT, f"{waiting}, which it {taken}.{remark}", hint)
