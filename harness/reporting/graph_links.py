"""Add to a wait-for graph the links that a reader needs and the diagnosis does not, and find who is at fault."""

from __future__ import annotations

from ..diagnosis.wait_graph import Node, WaitGraph
from ..model.results import Cause

_MOST_TAKERS = 7


def complete(graph: WaitGraph, cause: Cause | None) -> list[Node]:
    """Returns the threads and tasks to mark as the cause."""
    _join_tasks(graph)
    _join_pools(graph)
    _join_holding_tasks(graph)
    guilty = at_fault(graph, cause)
    _join_loops(graph, guilty)
    return guilty


def at_fault(graph: WaitGraph, cause: Cause | None) -> list[Node]:
    """In the cause's own order. Where it lies among a loop's tasks, they are named, and not the idle loop's thread."""
    if cause is None:
        return []
    places = {tid: place for place, tid in enumerate(dict.fromkeys((*cause.tasks, *cause.threads)))}
    found = [node for node in [*graph.nodes, *graph.tasks] if node.thread.tid in places]
    found.sort(key=lambda node: places[node.thread.tid])
    found += _tasks_pointed_at(graph, cause, found)
    loops = {node.loop for node in found}
    return [node for node in dict.fromkeys(found) if node not in loops or node.thread.running_task]


def _tasks_pointed_at(graph: WaitGraph, cause: Cause, named: list[Node]) -> list[Node]:
    """A cause of the first release may name a loop and none of its tasks. Find the task at its line, or that cycle."""
    bare_loops = {node for node in named if not node.thread.running_task}.difference(node.loop for node in named)
    for task in graph.tasks:
        if task.loop in bare_loops and cause.at in task.thread.frames:
            return [other for other in graph.chain([task]) if task in graph.chain([other])]
    return []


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


def _join_holding_tasks(graph: WaitGraph) -> None:
    """A thread's lock that a suspended task took is that task's to release, and the task needs its loop for that."""
    for node in graph.nodes:
        holder = node.thread.wait.holder if node.thread.wait else None
        task = graph.holder_of(holder) if holder and holder.task else None
        if task and task.loop:
            node.needs = [task if other is task.loop else other for other in node.needs]
            if task.loop.thread.running_task and task.loop not in task.needs:
                task.needs.append(task.loop)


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
        if loop and not loop.thread.running_task and not any(other.loop is loop for other in loop.needs):
            loop.hopes_for = [*(other for other in loop.hopes_for if not other.loop), next(leading, tasks[0])]
