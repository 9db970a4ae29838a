"""Group the threads and tasks that are stuck in the same way, and choose the frames worth showing."""

from __future__ import annotations

from dataclasses import dataclass

from ..diagnosis.wait_graph import Node, WaitGraph
from ..kit.outcome import Outcome
from ..model.evidence import Activity, Stack
from ..model.results import Result
from .holdings import Holdings


@dataclass(frozen=True)
class Group:
    nodes: tuple[Node, ...]
    waits_on: str
    involved: bool  # in the cause
    holds: tuple[str, ...]  # the first thread's locks, in words

    @property
    def size(self) -> int:
        return sum(node.task.count if node.task else 1 for node in self.nodes)


def groups(result: Result) -> list[Group]:
    """Those in the cause first, then those that the main thread waits for."""
    graph = WaitGraph(result.evidence)
    involved = result.cause.tasks + result.cause.threads if result.cause else ()
    alike: dict[object, list[Node]] = {}
    nodes = [*graph.nodes, *graph.tasks]
    ordered = [node for node in nodes if node.thread.tid in involved] + graph.chain() + nodes
    for node in dict.fromkeys(ordered):
        thread = node.thread
        unseen = not (thread.frames or thread.wait) and thread.activity is Activity.UNKNOWN
        if unseen and result.outcome is Outcome.LEAKED:
            continue  # the message has all that is known of it: its name, and the line that started it
        apart = node if thread.tid in involved[:4] else None
        alike.setdefault((apart, thread.frames, thread.wait and thread.wait.kind), []).append(node)
    held = Holdings(graph)

    def group(first: Node, *others: Node) -> Group:
        holds = tuple(one.in_words() for one in held.of(first.process.pid, first.thread.tid))
        return Group((first, *others), graph.waits_on(first), first.thread.tid in involved, holds)

    return [group(*nodes) for nodes in alike.values()]


def telling_frames(stack: Stack, most: int) -> Stack:
    """Innermost first. The frame where the wait began and the user's two ends stay, whatever `most` is."""
    stack = tuple(frame for frame in stack if frame.file != "<string>") or stack
    users = [index for index, frame in enumerate(stack) if frame.origin == "user"]
    libraries = [index for index, frame in enumerate(stack) if frame.origin == "library"]
    functions = [index for index in users if stack[index].function != "<module>"]  # the outermost is the test
    ends = {
        *sorted(users + libraries)[:1],
        *users[:1],
        *functions[-1:],
        *(i for i in users if stack[i].locals and i < 20),
    }
    rest = [index for index in [*libraries[:1], *users, *libraries[1:]] if index not in ends]
    kept = [*ends, *rest[: max(most - len(ends), 0)]] or range(min(most, len(stack), 2))
    return tuple(stack[index] for index in sorted(kept))
