"""Causes in which a thread waits on a pipe or a connection, and the other end will not do its part."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..model.evidence import Wait, WaitKind
from ..model.results import Cause, CauseKind
from .wait_graph import Node, WaitGraph, waits_of

_FULL_SOCKET_HINT = "Read while sending, on another thread or with select, or let only one end send at a time."
_FULL_PIPE_HINT = (
    "Drain the pipe before waiting for its writer (Popen.communicate does), or close the end that is not read."
)


def _will_not_read(node: Node) -> bool:
    is_heartbeat = not node.thread.main and not node.thread.may_read and not node.is_at_work
    return node.is_blocked or is_heartbeat or not (node.thread.main or node.thread.frames)


def _readers(graph: WaitGraph, writer: Node, wait: Wait) -> list[Node]:
    """The threads that might read what the writer has sent, the likeliest first."""
    peers = [peer for peer in graph.peers(writer) if peer is not writer]
    others = [other for pid in wait.processes for other in graph.by_process.get(pid, ()) if other is not writer]
    if peers and wait.is_socket:  # a connection that one thread has in hand is no business of the server's loop
        others = [other for other in others if not other.only_repeats]
    return [*peers, *others]


def pipe_full(graph: WaitGraph, nodes: Sequence[Node]) -> Cause | None:
    for node, wait in waits_of(nodes):
        if wait.kind is not WaitKind.PIPE_WRITE or not node.is_blocked:
            continue
        readers = _readers(graph, node, wait)
        if not graph.is_stuck(node) and not all(map(_will_not_read, readers)):
            continue
        instead = f" {graph.waiting(readers[0])} instead." if readers and readers[0].thread.wait else ""
        cause = (readers[0] if readers else node).cause(
            CauseKind.PIPE_FULL,
            f"{graph.waiting(node)}: it is full, and nobody reads it.{instead}",
            _FULL_SOCKET_HINT if wait.is_socket else _FULL_PIPE_HINT,
        )
        return replace(cause, threads=(node.thread.tid, *cause.threads))
    return None


def _reads(node: Node) -> set[int]:
    wait = node.thread.wait
    return set(wait.channels) if wait and wait.kind is WaitKind.PIPE_READ and node.is_blocked else set()


def _is_settled(graph: WaitGraph, ends: Sequence[Node]) -> bool:
    """No other thread is on its way to send something, or to close an end."""
    if all(map(graph.is_stuck, ends)):
        return True
    peers = {peer for end in ends for peer in graph.peers(end)}
    pids = {end.process.pid for end in ends}
    others = [other for other in [*graph.nodes, *graph.tasks] if other.process.pid in pids and not other.runs_a_loop]
    return all(other.is_blocked or (other.only_repeats and other not in peers) for other in others)


def peer_wait(graph: WaitGraph, nodes: Sequence[Node]) -> Cause | None:
    for node in filter(_reads, nodes):
        for peer in filter(_reads, graph.peers(node)):
            faces = not {node, node.loop}.isdisjoint(graph.peers(peer))  # an end that no task waits on is its loop's
            if faces and not _reads(node) & _reads(peer) and _is_settled(graph, (node, peer)):
                cause = node.cause(
                    CauseKind.PEER_WAIT,
                    f"Each end waits for the other to send: {graph.waiting(node)}; {graph.waiting(peer)}.",
                    "Check that the last message was flushed, and is complete as its reader sees it: its newline, its "
                    "length, or the end of file that shutdown or close gives.",
                )
                return replace(cause, threads=(node.thread.tid, peer.thread.tid))
    return None


def own_end(graph: WaitGraph, nodes: Sequence[Node]) -> Cause | None:
    """The reader is itself the only one at the other end."""
    for node, wait in waits_of(filter(_reads, nodes)):
        if graph.peers(node) != [node] or len(wait.channels) > 1 or wait.multiplexed:
            continue
        if wait.unaccepted and _is_settled(graph, [node]):
            summary = f"{graph.waiting(node)}, but it is itself the only thread that could accept that connection."
            hint = "Make the request on another thread than the server's, or on an event loop await it."
            return node.cause(CauseKind.SELF_WAIT, summary, hint)
        if graph.is_stuck(node) and not any(map(_may_use_an_end, graph.siblings(node))):
            end = "other end" if wait.is_socket else "write end"
            summary = f"{graph.waiting(node)}, but it holds the only {end} itself, so no end of file can come."
            return node.cause(CauseKind.SELF_WAIT, summary, f"Close the {end} before reading.")
    return None


def _may_use_an_end(node: Node) -> bool:
    """It is neither a helper of the standard library nor a heartbeat that has no pipe in hand."""
    is_helper = {frame.origin for frame in node.thread.frames} == {"standard"}
    return not is_helper and (node.thread.may_read or not node.only_repeats)
