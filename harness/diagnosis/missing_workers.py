"""Causes in which the thread or process that would end a wait is gone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..model.evidence import Activity, Fate, Party, Wait, WaitKind
from ..model.libraries import is_shared_by_all
from ..model.results import Cause, CauseKind
from . import phrases
from .held_locks import fork_site
from .wait_graph import ON_WORKER_PROCESSES, Node, WaitGraph, is_service

_ON_A_PROCESS = (*ON_WORKER_PROCESSES, WaitKind.PIPE_READ)


def _waits(nodes: Sequence[Node]) -> list[tuple[Node, Wait]]:
    return [(node, node.thread.wait) for node in nodes if node.thread.wait]


def _nobody_else_works(graph: WaitGraph, node: Node) -> bool:
    return graph.is_stuck(node) or all(
        other is node or other.is_blocked for other in graph.by_process[node.process.pid]
    )


def lost_at_fork(graph: WaitGraph, nodes: Sequence[Node]) -> Cause | None:
    for node, wait in _waits(nodes):
        lost = [party for party in wait.gone if party.fate is Fate.LOST] or _lost_pool(node, wait)
        if not lost or graph.may_yet_be_ended(node):
            continue
        if not (_nobody_else_works(graph, node) or any(party.left_work for party in lost)):
            continue
        site, native = fork_site(graph, lost[0]), wait.kind is WaitKind.NATIVE
        which = f"its {len(lost)} native threads were" if len(lost) > 1 else "its native thread was"
        if not native:
            names = phrases.listed([party.name for party in lost])
            which = f"the thread{'s' * (len(lost) > 1)} that would end that wait, {names}, "
            which += "were" if len(lost) > 1 else "was"
        return Cause(
            CauseKind.LOST_AT_FORK,
            f"{graph.waiting(node)}, but {which} lost in the fork{phrases.at(site)}.",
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


def _lost_pool(node: Node, wait: Wait) -> list[Party]:
    """Native threads that were lost, and that in the parent sit in the very library in which the child now waits."""
    fork = node.process.fork
    if wait.kind is not WaitKind.NATIVE or fork is None or not wait.detail or is_shared_by_all(wait.detail):
        return []
    return [party for party in fork.lost_native if any(frame.file == wait.detail for frame in party.last_frames)]


def worker_exited(graph: WaitGraph, nodes: Sequence[Node]) -> Cause | None:
    for node, wait in _waits(nodes):
        # A thread that did its part and ended is a false lead. One that died, or left work behind, is not.
        ended = [party for party in wait.gone if party.fate is Fate.ENDED and (party.ending or party.left_work)]
        ended = [] if graph.may_yet_be_ended(node) else sorted(ended, key=lambda party: not party.ending)
        ended = ended or _dead_workers(graph, node, wait)
        if not ended:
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


def _dead_workers(graph: WaitGraph, node: Node, wait: Wait) -> list[Party]:
    pid = node.process.pid
    others = [other for other in graph.nodes if other.process.pid != pid]
    quiet = all(other.is_blocked for other in others) and all(
        other.thread.activity is not Activity.SPINNING for other in graph.nodes
    )
    if not (graph.is_stuck(node) or quiet):
        return []
    if graph.relays(node):
        return _gone_from_an_executor(graph, pid)
    if wait.kind not in _ON_A_PROCESS:
        return []
    # A pipe that only live processes can write to has nothing to do with a dead one.
    if wait.kind is WaitKind.PIPE_READ and pid not in wait.processes and not _asks_a_manager(node):
        return []
    # Nor has one whose other end another thread of this process has taken up.
    if any(peer is not node and peer.process is node.process and node not in peer.needs for peer in graph.peers(node)):
        return []
    dead = [ended for ended in graph.evidence.ended if ended.worker and ended.parent == pid and ended.party.ending]
    if wait.kind is WaitKind.POOL_RESULT:
        dead = [ended for ended in dead if _may_belong_to_a_pool(ended.party)]
    if any(frame.file.endswith("multiprocessing/pool.py") for other in others for frame in other.thread.frames):
        # A pool is at work, so one that was shut down earlier is not what is waited for.
        dead = [ended for ended in dead if not _was_shut_down(ended.party)]
    return [ended.party for ended in dead if ended.name not in wait.strangers]


def _gone_from_an_executor(graph: WaitGraph, pid: int) -> list[Party]:
    """The worker processes that have died. Or the last one to retire, if none is left to do the work."""
    ended = [one.party for one in graph.evidence.ended if one.worker and one.parent == pid]
    children = [nodes[0] for nodes in graph.by_process.values() if nodes]
    children = [one for one in children if (one.process.works_for or one.process.parent) == pid and not is_service(one)]
    retired = [] if children else [replace(party, left_work=True) for party in ended[-1:]]
    return [party for party in ended if party.ending] or retired


def _asks_a_manager(node: Node) -> bool:
    return any(f.function == "_callmethod" and f.origin == "standard" for f in node.thread.frames)


def _was_shut_down(worker: Party) -> bool:
    return any(frame.function == "_terminate_pool" and frame.origin != "user" for frame in worker.stopped_at)


def _may_belong_to_a_pool(worker: Party) -> bool:
    return not worker.started_at or any(frame.file.endswith("multiprocessing/pool.py") for frame in worker.started_at)
