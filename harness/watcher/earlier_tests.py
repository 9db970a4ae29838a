"""Take out of the evidence what earlier tests left."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

from ..diagnosis import phrases
from ..diagnosis.wait_graph import Node, WaitGraph
from ..model.evidence import Evidence, Party, Process
from ..reporting.plain import amount

_MOST_NOTED = 3


def focus(evidence: Evidence, earlier: Mapping[int, str], ignored: Collection[int]) -> Evidence:
    """The threads and processes in `earlier` stay only if this test waits for them.

    It names the test that left each, or has an empty name for those that are no test's doing.
    """
    graph = WaitGraph(evidence)
    involved = _involved(graph, earlier)
    kept = {node.thread.tid for node in involved}
    absent = {node.thread.tid for node in graph.nodes} - kept | set(ignored)
    processes = [_narrowed(process, kept, absent, earlier) for process in evidence.processes]
    return replace(
        evidence,
        processes=tuple(one for one in processes if one.threads),
        ended=tuple(one for one in evidence.ended if _is_recent(one.party, earlier)),
        notes=(*_notes(graph, involved, earlier), *evidence.notes),
    )


def _is_recent(party: Party, earlier: Collection[int]) -> bool:
    return (party.tid or party.pid) not in earlier and (party.ended_after or 0) >= 0


def _narrowed(process: Process, kept: Collection[int], absent: Collection[int], earlier: Collection[int]) -> Process:
    fork = process.fork
    return replace(
        process,
        threads=tuple(thread for thread in process.threads if thread.tid in kept),
        fork=fork and replace(fork, lost=tuple(party for party in fork.lost if party.tid not in absent)),
        ended_threads=tuple(party for party in process.ended_threads if _is_recent(party, earlier)),
    )


def _involved(graph: WaitGraph, earlier: Collection[int]) -> Collection[Node]:
    """This test's own threads, and all that they wait for."""
    involved = dict.fromkeys(n for n in graph.nodes if n.thread.tid not in earlier and n.process.pid not in earlier)
    queue = list(involved)
    for node in queue:
        ends = node.thread.wait.processes if node.thread.wait else ()
        peers = [other for other in node.hopes_for if other.process.pid in ends and other.thread.main]
        fresh = [other for other in (*node.needs, *graph.able_to_end(node), *peers) if other not in involved]
        involved.update(dict.fromkeys(fresh))
        queue += fresh
    return involved


def _notes(graph: WaitGraph, involved: Collection[Node], earlier: Mapping[int, str]) -> list[str]:
    def left_by(node: Node) -> str:
        return earlier.get(node.thread.tid) or earlier.get(node.process.pid, "")

    names: dict[str, list[str]] = {}
    for node in filter(left_by, involved):
        names.setdefault(left_by(node), []).append(graph.name(node))
    notes = [f"{test} left {phrases.listed(left)} behind." for test, left in list(names.items())[:_MOST_NOTED]]
    if others := [node for node in graph.nodes if node not in involved and left_by(node)]:
        notes.append(f"Not shown: {amount(len(others), 'thread')} from earlier tests.")
    return notes


def not_waiting_for(evidence: Evidence, abandoned: Collection[int]) -> Evidence | None:
    """The main thread's wait, less the threads of hangs that were reported. None if it waits only for those."""
    if not evidence.processes or not evidence.processes[0].threads:
        return evidence
    pytest, *children = evidence.processes
    main, *threads = pytest.threads
    if main.wait is None or not main.wait.threads:
        return evidence
    rest = tuple(tid for tid in main.wait.threads if tid not in abandoned)
    main = replace(main, wait=replace(main.wait, threads=rest))
    return replace(evidence, processes=(replace(pytest, threads=(main, *threads)), *children)) if rest else None
