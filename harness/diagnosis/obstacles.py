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
        text = f"No proof: {f'thread {obstacle.tid} ' if obstacle.tid else ''}{obstacle.reason}."
    else:
        text = f"No proof: {graph.name(blocker)} {obstacle.reason}{phrases.at(blocker.here)}."
    found = {node.thread.activity for node in graph.nodes}
    activity = next((one for one in (Activity.SPINNING, Activity.POLLING, Activity.IDLE) if one in found), None)
    if activity is Activity.IDLE:
        return f"{text} The tree was idle."
    active = [node for node in graph.nodes if node.thread.activity is activity]
    if activity:
        places = [f"{graph.name(node)}{phrases.at(node.here)}" for node in active]
        text += f" The tree was {activity.value}: {phrases.listed(places, 3)}."
    return text
