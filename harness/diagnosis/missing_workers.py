"""Causes in which the thread or process that would end a wait is gone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..model.evidence import Activity, Fate, Party, Stack, Wait, WaitKind
from ..model.libraries import is_shared_by_all, library_of
from ..model.results import Cause, CauseKind
from . import native_threads, phrases
from .held_locks import fork_site
from .wait_graph import ON_WORKER_PROCESSES, Node, WaitGraph, is_service, waits_of

_ON_A_PROCESS = (*ON_WORKER_PROCESSES, WaitKind.PIPE_READ)


def _nobody_else_works(graph: WaitGraph, node: Node) -> bool:
    return graph.is_stuck(node) or all(other.is_blocked for other in graph.siblings(node))


def lost_at_fork(graph: WaitGraph, nodes: Sequence[Node]) -> Cause | None:
    for node, wait in waits_of(nodes):
        lost = [party for party in wait.gone if party.fate is Fate.LOST] or _lost_pool(node, wait)
        if not lost or graph.may_yet_be_ended(node) or may_be_abandoned(graph, node):
            continue
        if not (_nobody_else_works(graph, node) or any(party.left_work for party in lost)):
            continue
        site, native = fork_site(graph, lost[0]), wait.kind is WaitKind.NATIVE
        summary = f"{graph.waiting(node)}, but {_who_was(lost, native=native)} lost in the fork{phrases.at(site)}."
        return Cause(
            CauseKind.LOST_AT_FORK,
            summary + native_threads.origin(lost) if native and node.process.recorded else summary,
            "Fork before the library starts its threads, start the child with spawn, or limit the library to one "
            "thread (for OpenMP, OMP_NUM_THREADS=1)."
            if native
            else "A child keeps its parent's state, but no other thread. Reset that state in the child with "
            "os.register_at_fork, so that the next use starts new threads.",
            site,
            (node.thread.tid,),
            gone=tuple(lost),
        )
    return None


def _who_was(lost: list[Party], *, native: bool) -> str:
    if native and lost[0].runs:
        return native_threads.workers(lost)
    if native:
        return f"its {len(lost)} native threads were" if len(lost) > 1 else "its native thread was"
    names = phrases.listed([party.name for party in lost])
    noun, verb = ("threads", "were") if len(lost) > 1 else ("thread", "was")
    return f"the {noun} that would end that wait, {names}, {verb}"


def _lost_pool(node: Node, wait: Wait) -> list[Party]:
    """Native threads that were lost, and that in the parent sit in the very library in which the child now waits."""
    fork = node.process.fork
    if wait.kind is not WaitKind.NATIVE or fork is None or not wait.detail or is_shared_by_all(wait.detail):
        return []
    if node.process.recorded and (wait.recorded or not wait.incomplete):  # the wait then names those that matter
        return []
    if wait.primitive and wait.primitive.is_lock:  # its holder is not known, and need not be one of them
        return []
    return [party for party in fork.lost_native if wait.detail in map(library_of, party.last_frames)]


def worker_exited(graph: WaitGraph, nodes: Sequence[Node]) -> Cause | None:
    for node, wait in waits_of(nodes):
        ended = _dead_threads(graph, node, wait) or _dead_processes(graph, node, wait)
        if not ended or may_be_abandoned(graph, node):
            continue
        first = ended[0]
        about = ", ".join(filter(None, [first.name, phrases.started(first)]))
        others = f" So did {phrases.listed(sorted(party.name for party in ended[1:]))}." if ended[1:] else ""
        work = ", and its queue has work that nobody takes" if first.left_work else ""
        if first.job:
            work += ". Its pool has kept the exception in the job's result"
        return Cause(
            CauseKind.WORKER_EXITED,
            f"{graph.waiting(node)}, but the worker that would end that wait ({about}) "
            f"{phrases.ending(first)}{work}.{others}",
            "Hand a worker's failure to whoever waits for it."
            if first.ending
            else "Keep the worker alive while work can still come, or start it again on the next use.",
            phrases.users_frame(first.last_frames) or phrases.users_frame(first.started_at),
            (node.thread.tid,),
            gone=tuple(ended),
        )
    return None


def may_be_abandoned(graph: WaitGraph, node: Node) -> bool:
    """A poll does no harm if those that wait for it may go on without it, or if its process may be ended."""
    if not node.polls or graph.evidence.proven:
        return False
    if any(not one.is_held or wait.handed_on for one, wait in waits_of(graph.waiting_for(node))):
        return True
    is_in_a_child = node.process is not graph.nodes[0].process
    outside = [one for one in graph.nodes if one.process is not node.process or not one.thread.frames]
    return is_in_a_child and any(map(_may_end_a_process, outside))


def _may_end_a_process(node: Node) -> bool:
    return not (_is_idle(node) or _is_a_helper(node) or (_is_a_bystander(node) and not node.thread.may_unlock))


def _dead_threads(graph: WaitGraph, node: Node, wait: Wait) -> list[Party]:
    """A thread that did its part and ended is a false lead. One that died, or left work behind, is not."""
    ended = [party for party in wait.gone if party.fate is Fate.ENDED and (party.ending or party.left_work)]
    return [] if graph.may_yet_be_ended(node) else sorted(ended, key=lambda party: not party.ending)


def _dead_processes(graph: WaitGraph, node: Node, wait: Wait) -> list[Party]:
    pid = node.process.pid
    if not (graph.is_stuck(node) or _is_quiet_around(graph, node)):
        return []
    workers = [one for one in graph.evidence.ended if one.worker and one.parent == pid]
    if graph.relays(node):
        return _gone_from_an_executor(graph, pid, [one.party for one in workers])
    if wait.handed_on or not _may_be_for_a_dead_process(graph, node, wait):
        return []
    dead = [one.party for one in workers if one.party.ending and one.name not in wait.strangers]
    return [party for party in dead if not _served_another_pool(graph, pid, wait, party)]


def _is_quiet_around(graph: WaitGraph, node: Node) -> bool:
    """No thread computes, and those of all other processes are idle. Beside a poll, none could hand them more work."""
    if node.polls and not all(_is_idle(one) or _is_a_bystander(one) for one in graph.siblings(node)):
        return False
    others_are_idle = all(_is_idle(one) for one in graph.nodes if one.process is not node.process)
    return others_are_idle and all(one.polls or one.thread.activity is not Activity.SPINNING for one in graph.nodes)


def _is_idle(node: Node) -> bool:
    wait = node.thread.wait
    return node.is_blocked or (wait is not None and wait.polled and not (wait.handed_on or wait.uses_channels))


def _is_a_bystander(node: Node) -> bool:
    """A helper of a pool, or a heartbeat."""
    return _is_a_helper(node) or (node.only_repeats and not node.thread.may_read)


def _is_a_helper(node: Node) -> bool:
    return all(frame.origin != "user" for frame in node.thread.frames) and node.thread.looping


def _may_be_for_a_dead_process(graph: WaitGraph, node: Node, wait: Wait) -> bool:
    if wait.kind not in _ON_A_PROCESS:
        return False
    # A pipe that only live processes can write to has nothing to do with a dead one.
    if wait.kind is WaitKind.PIPE_READ and node.process.pid not in wait.processes and not _asks_a_manager(node):
        return False
    # Nor has one whose other end another thread of this process has taken up.
    return all(peer is node or peer.process is not node.process or node in peer.needs for peer in graph.peers(node))


def _served_another_pool(graph: WaitGraph, pid: int, wait: Wait, worker: Party) -> bool:
    """The worker is not of the pool whose result is awaited, or its pool was shut down while another is at work."""
    if wait.kind is WaitKind.POOL_RESULT and worker.started_at and not _is_in_a_pool(worker.started_at):
        return True
    others = (node for node in graph.nodes if node.process.pid != pid)
    return _was_shut_down(worker) and any(_is_in_a_pool(node.thread.frames) for node in others)


def _gone_from_an_executor(graph: WaitGraph, pid: int, ended: list[Party]) -> list[Party]:
    """The worker processes that have died. Or the last one to retire, if none is left to do the work."""
    children = [nodes[0] for nodes in graph.by_process.values() if nodes]
    children = [one for one in children if (one.process.works_for or one.process.parent) == pid and not is_service(one)]
    retired = [] if children else [replace(party, left_work=True) for party in ended[-1:]]
    return [party for party in ended if party.ending] or retired


def _asks_a_manager(node: Node) -> bool:
    return any(f.function == "_callmethod" and f.origin == "standard" for f in node.thread.frames)


def _was_shut_down(worker: Party) -> bool:
    return any(frame.function == "_terminate_pool" and frame.origin != "user" for frame in worker.stopped_at)


def _is_in_a_pool(stack: Stack) -> bool:
    return any(frame.file.endswith("multiprocessing/pool.py") for frame in stack)
