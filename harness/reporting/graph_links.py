"""Add to a wait-for graph the links that a reader needs and the diagnosis does not, and find who is at fault."""

from __future__ import annotations

from ..diagnosis.wait_graph import Node, WaitGraph
from ..model.results import Cause

_MOST_TAKERS = 7


def complete(graph: WaitGraph, cause: Cause | None) -> list[Node]:
    """Returns the threads and tasks to mark as the cause."""
    _join_tasks(graph)
    _join_pools(graph)
    guilty = _at_fault(graph, cause)
    _join_loops(graph, guilty)
    return guilty


def _at_fault(graph: WaitGraph, cause: Cause | None) -> list[Node]:
    """Where the cause lies among a loop's tasks, they are marked, and not the thread that runs them."""
    if cause is None:
        return []
    named = set(cause.threads)
    found = [node for node in [*graph.nodes, *graph.tasks] if node.thread.tid in named]
    bare_loops = set(found).difference(node.loop for node in found)  # named, but none of their tasks is
    if pointed_at := [task for task in graph.tasks if task.loop in bare_loops and cause.at in task.thread.frames][:1]:
        found += [task for task in graph.chain(pointed_at) if pointed_at[0] in graph.chain([task])]  # it, or its cycle
    loops = {node.loop for node in found}
    return [node for node in dict.fromkeys(found) if node not in loops]


def _by_loop(graph: WaitGraph) -> dict[Node | None, list[Node]]:
    found: dict[Node | None, list[Node]] = {}
    for task in graph.tasks:
        found.setdefault(task.loop, []).append(task)
    return found


def _join_tasks(graph: WaitGraph) -> None:
    """In the first release's reports a task has no wait, only the place of the task that it needs."""
    for tasks in _by_loop(graph).values():
        for node in tasks:
            if node.task and not node.task.wait and node.task.needs is not None and 0 <= node.task.needs < len(tasks):
                node.needs.append(tasks[node.task.needs])


def _join_pools(graph: WaitGraph) -> None:
    """Whoever has a slot could give it back."""
    for node in [*graph.nodes, *graph.tasks]:
        if node.thread.wait and node.thread.wait.pool:
            takers = (graph.find(node.process.pid, one.tid) for one in node.thread.wait.pool.takers[:_MOST_TAKERS])
            node.hopes_for += filter(None, takers)


def _join_loops(graph: WaitGraph, guilty: list[Node]) -> None:
    """Lead from each loop's thread to one task: the first from which the cause is reached."""
    for loop, tasks in _by_loop(graph).items():
        awaited = {other for task in tasks for other in task.needs}
        leading = (task for task in sorted(tasks, key=awaited.__contains__) if set(guilty) & set(graph.chain([task])))
        if loop and not any(other.loop is loop for other in loop.needs):
            loop.hopes_for = [*(other for other in loop.hopes_for if not other.loop), next(leading, tasks[0])]
