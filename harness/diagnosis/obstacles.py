"""Explain a run that reached its deadline without a proof."""

from __future__ import annotations

from ..model.evidence import Activity, Evidence
from . import phrases
from .wait_graph import WaitGraph


def explain(evidence: Evidence) -> str:
    obstacle = evidence.obstacle
    if obstacle is None:
        return ""
    graph = WaitGraph(evidence)
    blocker = next((node for node in graph.nodes if node.thread.tid == obstacle.tid and obstacle.tid), None)
    if blocker is None:
        who = f"thread {obstacle.tid} " if obstacle.tid else ""
        return f"No proof: {who}{obstacle.reason}.{_activity(graph)}"
    return f"No proof: {graph.name(blocker)} {obstacle.reason}{phrases.at(blocker.here)}.{_activity(graph)}"


def _activity(graph: WaitGraph) -> str:
    """A sentence about the busiest threads, if any were observed."""
    for activity in (Activity.SPINNING, Activity.POLLING):
        if active := [node for node in graph.nodes if node.thread.activity is activity]:
            places = [f"{graph.name(node)}{phrases.at(node.here)}" for node in active]
            return f" The tree was {activity.value}: {phrases.listed(places, 3)}."
    return " The tree was idle." if any(node.thread.activity is Activity.IDLE for node in graph.nodes) else ""
