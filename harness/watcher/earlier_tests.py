"""Take out of the evidence what earlier tests left."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

from ..diagnosis import phrases
from ..diagnosis.wait_graph import Node, WaitGraph
from ..model.evidence import Evidence, Party, Process

_MOST_NOTED = 3


def focus(evidence: Evidence, earlier: Mapping[int, str], ignored: Collection[int]) -> Evidence:
    """The threads and processes in `earlier` stay only if this test waits for them.

    It names the test that left each, or has an empty name for those that are no test's doing.
    """
    graph = WaitGraph(evidence)

    def left_by(node: Node) -> str:
        return earlier.get(node.thread.tid) or earlier.get(node.process.pid, "")

    involved = dict.fromkeys(n for n in graph.nodes if n.thread.tid not in earlier and n.process.pid not in earlier)
    queue = list(involved)
    for node in queue:
        ends = node.thread.wait.processes if node.thread.wait else ()
        peers = [other for other in node.hopes_for if other.process.pid in ends and other.thread.main]
        fresh = [other for other in (*node.needs, *graph.able_to_end(node), *peers) if other not in involved]
        involved.update(dict.fromkeys(fresh))
        queue += fresh
    kept = {node.thread.tid for node in involved}
    absent = {node.thread.tid for node in graph.nodes} - kept | set(ignored)

    def is_recent(party: Party) -> bool:
        return (party.tid or party.pid) not in earlier and (party.ended_after or 0) >= 0

    def process(one: Process) -> Process:
        fork = one.fork and replace(one.fork, lost=tuple(party for party in one.fork.lost if party.tid not in absent))
        threads = tuple(thread for thread in one.threads if thread.tid in kept)
        return replace(one, threads=threads, fork=fork, ended_threads=tuple(filter(is_recent, one.ended_threads)))

    names: dict[str, list[str]] = {}
    for node in filter(left_by, involved):
        names.setdefault(left_by(node), []).append(graph.name(node))
    notes = [f"{test} left {phrases.listed(left)} behind." for test, left in list(names.items())[:_MOST_NOTED]]
    if others := [node for node in graph.nodes if node not in involved and left_by(node)]:
        notes.append(f"Not shown: {len(others)} thread{'s' * (len(others) > 1)} from earlier tests.")
    return replace(
        evidence,
        processes=tuple(one for one in map(process, evidence.processes) if one.threads),
        ended=tuple(one for one in evidence.ended if is_recent(one.party)),
        notes=(*notes, *evidence.notes),
    )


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
