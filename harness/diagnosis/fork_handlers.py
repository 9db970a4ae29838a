"""The cause in which a library's fork handler waits for the library's work, on the worker that is doing it."""

from __future__ import annotations

from collections.abc import Sequence

from ..model.evidence import Frame, Primitive, Wait, WaitKind
from ..model.libraries import library_of, own_frames, split_at_python
from ..model.results import Cause, CauseKind
from .wait_graph import Node, WaitGraph, waits_of

_CONDITION_FUTEXES = 4  # A condition has two, this far apart.


def on_its_own_worker(graph: WaitGraph, nodes: Sequence[Node]) -> Cause | None:
    """One of `nodes` waits in a library whose worker has forked, and all the library's other threads are idle."""
    if not graph.evidence.proven:
        return None
    for caller, _ in waits_of(nodes):
        for worker, wait in waits_of(graph.by_process[caller.process.pid]):
            handler = wait.fork_handler
            if not (handler and _is_its_worker(worker, handler) and _awaits_the_jobs(graph, worker, wait, handler)):
                continue
            if _is_alone_at_work(graph, worker, wait, caller):
                return _cause(graph, worker, handler)
    return None


def _is_its_worker(node: Node, handler: Frame) -> bool:
    """The handler's library has started the thread. In the child, the thread that has forked is the main one."""
    below, python = split_at_python(node.thread.native_frames)
    root = own_frames(python or below)[-1:]
    return not node.thread.main and any(one is not handler and one.library == handler.library for one in root)


def _awaits_the_jobs(graph: WaitGraph, worker: Node, wait: Wait, handler: Frame) -> bool:
    """A handler may as well wait for something else. Stacks rule that out only if a client waits for the same."""
    if wait.primitive is Primitive.FUTURE or wait.gone:  # The job's own future is its client's.
        return False
    if wait.recorded and not (wait.incomplete or wait.owed_by):
        return True
    return any(
        abs(other.subject - wait.subject) <= _CONDITION_FUTEXES or _is_a_client_without_the_gil(node, worker, handler)
        for node, other in waits_of(graph.siblings(worker))
    )


def _is_alone_at_work(graph: WaitGraph, worker: Node, wait: Wait, caller: Node) -> bool:
    """Another thread that is held up in the library, as by a lock, may be the one that the handler waits for."""
    assert wait.fork_handler is not None
    library = library_of(wait.fork_handler)
    inside = [node for node in graph.siblings(worker) if library in map(library_of, node.thread.native_frames)]
    is_awaited = caller is worker or caller in inside
    has_lost_threads = bool(worker.process.fork and worker.process.fork.lost_native)
    others = [node for node in inside if not _is_a_client_without_the_gil(node, worker, wait.fork_handler)]
    return is_awaited and not has_lost_threads and all(map(_awaits_a_signal, [worker, *others]))


def _is_a_client_without_the_gil(node: Node, worker: Node, handler: Frame) -> bool:
    """A job that forks from Python keeps the GIL, which may stop its caller before that comes to wait for it."""
    wait = node.thread.wait
    return wait is not None and wait.kind is WaitKind.GIL and worker in node.needs and not _is_its_worker(node, handler)


def _awaits_a_signal(node: Node) -> bool:
    wait = node.thread.wait
    if wait is None or (wait.primitive and wait.primitive.is_lock):
        return False
    return wait.kind is WaitKind.NATIVE or (wait.kind is WaitKind.THREAD and wait.fork_handler is None)


def _cause(graph: WaitGraph, worker: Node, handler: Frame) -> Cause:
    return worker.cause(
        CauseKind.SELF_WAIT,
        f"{graph.waiting(worker)}. That is in the fork handler {handler.function}, which runs on a worker of its own "
        "library because that worker's job has forked. So the handler waits for the very job that it has interrupted.",
        "A fork handler must not wait for the work that it may be running in: skip the wait on workers.",
    )
