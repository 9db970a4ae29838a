"""Causes and words for the native threads that `--native` has recorded."""

from __future__ import annotations

from collections.abc import Sequence

from ..model.evidence import Fate, Frame, Party, Primitive, Stack, Wait, WaitKind
from ..model.results import Cause, CauseKind
from . import phrases
from .wait_graph import Node, WaitGraph, waits_of

# What nobody does, and the usual fix.
_SIGNALS = {
    Primitive.CONDITION: (
        "notify it",
        "A notification is not remembered. Wait in a loop on a predicate, change that under the condition's mutex, "
        "and notify on every path.",
    ),
    Primitive.SEMAPHORE: ("post it", "Post the semaphore once for each wait, on every path."),
    Primitive.BARRIER: ("arrive", "Match the barrier's count to the threads, and let each arrive on every path."),
    Primitive.FUTURE: ("complete it", "Give the promise a value or an exception on every path."),
    Primitive.CHANNEL: ("use its other end", "Drop the ends of the channel that are no longer used."),
}


def workers(parties: Sequence[Party]) -> str:
    """The subject of a sentence and its verb: "the 2 workers in `compute_loop` were"."""
    functions = phrases.listed([f"`{name}`" for name in dict.fromkeys(party.runs for party in parties) if name], 3)
    noun, verb = (f"{len(parties)} native workers", "were") if len(parties) > 1 else ("native worker", "was")
    return f"the {noun} in {functions} {verb}" if functions else f"the {noun} {verb}"


def origin(parties: Sequence[Party]) -> str:
    """A sentence that names them, and says who started the first."""
    first = parties[0]
    ids = phrases.listed([str(party.tid) for party in parties if party.tid > 0])
    who = f"threads {ids}" if len(parties) > 1 else f"thread {ids}"
    return f" {first.starter or 'Another thread'} had started {who if ids else 'the pool'}{_place(first.started_at)}."


def _place(stack: Stack) -> str:
    return phrases.within_native(stack) or (f" in {phrases.library(phrases.where(stack[0]))}" if stack else "")


def _first_line(stack: Stack) -> Frame | None:
    return next((frame for frame in stack if frame.line), None)


def worker_exited(graph: WaitGraph, nodes: Sequence[Node]) -> Cause | None:
    for node, wait in waits_of(nodes):
        ended = [party for party in wait.gone if party.fate is Fate.ENDED and party.left_work]
        if wait.kind is not WaitKind.NATIVE or not ended or graph.may_yet_be_ended(node):
            continue
        stopped = next((party for party in ended if party.stopper), None)
        if stopped:
            fate = f"stopped by {stopped.stopper}{_place(stopped.stopped_at)}"
            hint = "Keep the workers alive while work can still come, start them again on the next use, or refuse it."
        else:
            fate = "gone before that work was done"
            hint = "Let a worker answer on every path, and hand its failure to whoever waits for it."
        summary = f"{graph.waiting(node)}, but {workers(ended)} {fate}.{origin(ended)}"
        at = _first_line(stopped.stopped_at) if stopped else None
        return node.cause(CauseKind.WORKER_EXITED, summary, hint, at, *ended)
    return None


def never_signalled(graph: WaitGraph, node: Node, wait: Wait) -> Cause | None:
    """Only the records rule out that a worker has ended or was lost."""
    if not (graph.evidence.proven and wait.recorded) or wait.primitive not in _SIGNALS or wait.gone:
        return None
    if wait.incomplete or wait.fork_handler or any(map(_is_held_up, graph.able_to_end(node))):
        return None
    if _has_python_failed(graph, node):
        return None
    action, hint = _SIGNALS[wait.primitive]
    summary = f"{graph.waiting(node)}, and no thread is left running that could {action}.{_last_signal(wait)}"
    return node.cause(CauseKind.NEVER_SIGNALLED, summary, hint)


def _is_held_up(node: Node) -> bool:
    """Such a thread may be the one that should signal. One that waits for a signal of its own may be merely idle."""
    wait = node.thread.wait
    if wait and wait.kind is WaitKind.THREAD:
        return False
    is_understood = wait and wait.recorded and not wait.incomplete and wait.primitive in _SIGNALS
    return not is_understood or bool(wait and wait.fork_handler)


def _has_python_failed(graph: WaitGraph, node: Node) -> bool:
    """A Python thread that has died, was lost or is kept out of a lock may have had the call ahead of it."""
    process = node.process
    is_kept_out = any(wait.holder for _, wait in waits_of(graph.siblings(node)))
    return (
        is_kept_out or any(party.ending for party in process.ended_threads) or bool(process.fork and process.fork.lost)
    )


def _last_signal(wait: Wait) -> str:
    signal = wait.last_signal
    if signal is None:
        return ""
    fate = {Fate.ALIVE: "", Fate.ENDED: ", which has ended", Fate.LOST: ", which was lost in a fork"}[signal.by.fate]
    return f" The last signal came from {signal.by.name}{_place(signal.frames)}{fate}."
