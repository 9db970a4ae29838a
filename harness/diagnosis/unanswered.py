"""Causes in which everybody is still there, but nobody ends a wait."""

from __future__ import annotations

from collections.abc import Sequence

from ..model.evidence import Activity, InterruptionKind, Primitive, Wait, WaitKind
from ..model.results import Cause, CauseKind
from . import native_threads, phrases
from .missing_workers import may_be_abandoned
from .wait_graph import Node, WaitGraph

# What nobody does, and the usual fix.
_SIGNALS = {
    WaitKind.CONDITION: (
        "notify it",
        "A notify is not remembered. Wait in a loop on a predicate, and change that under the Condition's lock.",
    ),
    WaitKind.EVENT: ("set it", "Set the Event on every path, in a `finally` block."),
    WaitKind.FLAG: (
        "change it",
        "Change it on every path, in a `finally` block, or let the loop test for failure too.",
    ),
    WaitKind.BARRIER: ("arrive", "Match the Barrier's count to the threads, and abort it when one drops out."),
    WaitKind.SEMAPHORE: ("release it", "Release once for each acquire, best with `with`."),
    WaitKind.QUEUE_GET: ("put one", "End the stream with a sentinel for each consumer; do not rely on empty()."),
    WaitKind.QUEUE_PUT: ("take an item", "Start the consumer first, and do not let it wait for its producer."),
    WaitKind.QUEUE_JOIN: ("call task_done", "Call task_done once for each item, in a `finally` block."),
    WaitKind.FUTURE: ("complete it", "Give the Future a result or an exception on every path."),
    WaitKind.FUTURES: ("complete them", "Give each Future a result or an exception on every path."),
    WaitKind.EVENT_LOOP: ("wake a task", "Resolve what the tasks await on every path, and from the loop's thread."),
    WaitKind.POOL_RESULT: ("deliver it", "Check that the pool is still running when the task is submitted."),
    WaitKind.SHARED_QUEUE: ("put one", "End the stream with a sentinel for each consumer."),
    WaitKind.SHARED_ROOM: ("take an item", "Start the consumer first, and do not let it wait for its producer."),
    WaitKind.SHARED_SIGNAL: ("signal it", "Signal it on every path, in a `finally` block."),
    WaitKind.PIPE_READ: ("write to it or close it", "Answer on every path, and close the ends that are not used."),
}
_FOR_TASKS = {
    WaitKind.LOCK: ("release it", "Take the lock with `async with`, so that every way out releases it."),
    WaitKind.SLEEP: ("cancel it", "Cancel a task that sleeps for ever before waiting for its end."),
}
_IDLE_IN_A_POOL = (WaitKind.SHARED_QUEUE, WaitKind.SHARED_LOCK, WaitKind.PIPE_READ)


def interrupted(graph: WaitGraph, nodes: Sequence[Node]) -> Cause | None:
    """The waiter keeps from running, on its own thread, the code that would end the wait."""
    for node in nodes:
        stopped = node.thread.wait.interruption if node.thread.wait else None
        if stopped is None or not stopped.needed or not node.is_blocked or graph.may_yet_be_ended(node):
            continue
        if stopped.kind is InterruptionKind.GREENLET:
            summary = (
                f"{graph.waiting(node)}, and so blocks the whole thread, with the greenlet that would end that wait, "
                f"which is suspended{phrases.within(stopped.frames)}."
            )
            return node.cause(
                CauseKind.SELF_WAIT, summary, "Among greenlets, use a primitive that yields to the others."
            )
        summary = f"{graph.waiting(node)}.{phrases.interruption(stopped)} Only that code would end the wait."
        return node.cause(CauseKind.SELF_WAIT, summary, phrases.HANDLER_HINT)
    return None


def own_signal(graph: WaitGraph, nodes: Sequence[Node]) -> Cause | None:
    """The waiter is itself the one that would end the wait."""
    for node in filter(graph.is_stuck, nodes):
        wait = node.thread.wait
        if wait and wait.signalled_further_up:
            return node.cause(
                CauseKind.SELF_WAIT,
                f"{graph.waiting(node)}, but it would end that wait itself, at "
                f"{phrases.where(wait.signalled_further_up)}, once the call that it is in has returned.",
                "A worker must not wait for the work that it is running: skip the wait on workers.",
            )
    return None


def exit_blocked(graph: WaitGraph, nodes: Sequence[Node]) -> Cause | None:
    for node in nodes:
        kept = node.needs
        if (
            node.thread.exiting
            and kept
            and not any(other.is_at_work or _will_be_stopped(other) for other in graph.chain(kept))
        ):
            names = phrases.listed([o.thread.name if o.process is node.process else graph.name(o) for o in kept])
            doing = f" {graph.waiting(kept[0])}." if kept[0].thread.wait else ""
            return kept[0].cause(
                CauseKind.EXIT_BLOCKED,
                f"The main thread of process {node.process.pid} is done, but the interpreter cannot exit before "
                f"{names} {'ends' if len(kept) == 1 else 'end'}.{doing}",
                "Stop and join the thread before the end, or make it a daemon. atexit handlers run too late for that.",
            )
    return None


def _will_be_stopped(node: Node) -> bool:
    return node.thread.wait is not None and node.polls and node.thread.wait.handed_on


def _last_in_line(graph: WaitGraph) -> Node:
    """Follow the main thread's wait as far as it leads."""
    node, seen = graph.nodes[0], {graph.nodes[0]}
    while following := [other for other in _suspects(graph, node) if other not in seen]:
        node = following[0]
        seen.add(node)
    return node


def _suspects(graph: WaitGraph, node: Node) -> list[Node]:
    """Those that may be to blame for this one's wait, the likeliest first."""
    hoped_for = [other for other in node.hopes_for if _waits_for_its_own_sake(graph, other, node)]
    # A consumer that has no work has not failed to signal: it has been left with nothing to signal for.
    idle = [other for other in graph.owing(node) if other.is_consumer or not (other.is_blocked or other.polls)]
    found = [other for other in [*node.needs, *hoped_for] if other not in idle]
    # A keep-alive is no part of a loop's trouble, and a task that merely serves is the last to suspect.
    tasks = [other for other in found if other.task and (other.is_blocked or other in node.needs)]
    tasks.sort(key=lambda task: (not task.is_blocked, task.is_consumer))
    return [*(other for other in found if not other.task), *tasks]


def _waits_for_its_own_sake(graph: WaitGraph, node: Node, caller: Node) -> bool:
    """An idle worker waits only on its pool's pipe, and a Manager's server only on its caller's behalf."""
    if node.thread.wait is None or node.thread.wait.kind in _IDLE_IN_A_POOL:
        return False
    return node not in graph.peers(caller) or any(frame.origin != "standard" for frame in node.thread.frames)


def _is_unexplained(graph: WaitGraph, node: Node, able: bool) -> bool:
    """One that runs on, or listens, is not stuck. It has been found unable to end the wait."""
    wait = node.thread.wait
    if wait is None:
        return graph.evidence.proven and node.thread.activity not in (Activity.POLLING, Activity.SPINNING)
    is_native = wait.kind is WaitKind.NATIVE or wait.primitive not in (None, Primitive.MUTEX)
    return node.is_blocked and (is_native or (wait.kind is WaitKind.SYSTEM_CALL and able))


def never_signalled(graph: WaitGraph) -> Cause | None:
    node = _last_in_line(graph)
    wait = node.thread.wait
    if wait and wait.kind is WaitKind.NATIVE:
        return native_threads.never_signalled(graph, node, wait)
    # A Python thread that is stuck for an unknown reason may be the one that should signal.
    able = graph.able_to_end(node)
    unexplained = any(
        other.thread.frames and _is_unexplained(graph, other, other in able)
        for other in graph.by_process[node.process.pid]
    )
    signals = _SIGNALS | _FOR_TASKS if node.task and node.is_blocked else _SIGNALS
    if wait is None or wait.kind not in signals or wait.incomplete or unexplained:
        return None
    if node.polls and (not _polls_for_nobody(graph, node, wait) or may_be_abandoned(graph, node)):
        return None
    fork = node.process.fork
    if fork and fork.lost_native and not node.process.recorded:  # one of those may have been meant to call back
        return None
    # A Future that a pool of processes has taken on is no forgotten signal: its worker or its job has gone missing.
    if not (graph.is_stuck(node) and graph.is_stuck(graph.nodes[0])) or graph.relays(node):
        return None
    action, hint = signals[wait.kind]
    nobody = "no task or thread" if graph.tasks else "no thread"
    summary = f"{graph.waiting(node)}, and {nobody} is left running that could {action}.{_remark(graph, node, wait)}"
    if _kept_out(graph, node):
        hint = "Release the lock before waiting for a thread that needs it."
    return node.cause(CauseKind.NEVER_SIGNALLED, summary, hint)


def _polls_for_nobody(graph: WaitGraph, node: Node, wait: Wait) -> bool:
    """A field can change in many ways. So it must be known who should have changed it, unless nothing else runs."""
    if node.thread.activity is Activity.SPINNING or not wait.only_pauses:  # its rounds may be the program's work
        return False
    return bool(wait.gone or graph.able_to_end(node)) or all(one.is_held for one in [*graph.nodes, *graph.tasks])


def _kept_out(graph: WaitGraph, node: Node) -> Node | None:
    """A thread that would end the wait, and needs a lock that the waiter holds."""
    others = graph.able_to_end(node)
    return next((one for one in others if one.thread.wait and one.thread.wait.holder and node in one.needs), None)


def _remark(graph: WaitGraph, node: Node, wait: Wait) -> str:
    if other := _kept_out(graph, node):
        return f" {graph.name(other)} would, but it waits for {graph.waits_on(other)}."
    if other := next((one for one in graph.owing(node) if one.thread.wait), None):
        return f" {graph.waiting(other)}, and would do so only after that."
    if other := next((one for one in graph.peers(node) if one is not node and one.thread.wait), None):
        return f" At the other end, {graph.waiting(other)}."
    if wait.kind is WaitKind.PIPE_READ and wait.processes:
        return f" The other end is open in process {phrases.listed([str(pid) for pid in wait.processes])}."
    return f" {wait.gone[0].name} uses it too, and has ended." if wait.gone else ""


def unknown(graph: WaitGraph) -> Cause:
    if not graph.nodes:
        return Cause(CauseKind.UNKNOWN, "No thread could be looked at.")
    node = _last_in_line(graph)
    if node.thread.wait is None:
        doing = "is running" if node.thread.activity is Activity.SPINNING else "was last seen"
        inner, outer = phrases.within_native(phrases.native_place(node.thread)), phrases.users_frame(node.thread.frames)
        seen = f"{graph.name(node)} {doing}{inner}{', called' if inner and outer else ''}{phrases.at(outer)}"
    else:
        seen = graph.waiting(node)
    if any(
        other.thread.wait and other.thread.wait.kind is WaitKind.GIL and node in other.needs for other in graph.nodes
    ):
        seen += ", and holds the GIL that other threads need"
    if _will_be_stopped(node):
        return node.cause(CauseKind.UNKNOWN, f"{seen}. Code that still runs may yet end that wait.", "")
    return node.cause(CauseKind.UNKNOWN, f"{seen}. The evidence does not show why.", "")
