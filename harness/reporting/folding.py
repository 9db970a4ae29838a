"""Group the threads and tasks that are stuck in the same way, and choose the frames worth showing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import groupby

from ..diagnosis.wait_graph import ON_WORKER_PROCESSES, Node, WaitGraph
from ..kit.outcome import Outcome
from ..model.evidence import Activity, Frame, Stack, Thread, Wait, WaitKind
from ..model.libraries import is_folded, is_runtime, library_of, own_frames, split_at_python
from ..model.results import Result
from . import graph_links
from .holdings import Holding, Holdings, size

_MOST_APART, _FEW_AT_ONE_PLACE = 4, 8
_SHARED = (*ON_WORKER_PROCESSES, WaitKind.SHARED_LOCK, WaitKind.FILE_LOCK, WaitKind.PIPE_READ, WaitKind.PIPE_WRITE)


@dataclass(frozen=True)
class Group:
    nodes: tuple[Node, ...]
    names: tuple[str, ...]  # of the nodes, each unlike any other in its process
    waits_on: str
    involved: bool  # in the cause
    holds: tuple[str, ...]  # the locks of each, in words

    @property
    def size(self) -> int:
        return sum(map(size, self.nodes))


def title(graph: WaitGraph, node: Node) -> str:
    task = node.thread.running_task
    return f"{graph.short_name(node)}, in task {task}" if task else graph.short_name(node)


def likeness(node: Node, holds: Sequence[Holding]) -> Hashable:
    """Equal for two threads or tasks if all that a report says of one is true of the other."""
    wait = node.thread.wait
    held = tuple((one.lock, one.taken_at, id(one.waiters) if one.waiters else 0) for one in holds)
    return _place(node), node.thread.running_task, wait and _awaited(node, wait), held


def _place(node: Node) -> tuple[Stack, Stack]:
    return node.thread.frames, own_frames(node.thread.native_frames)


def _awaited(node: Node, wait: Wait) -> Hashable:
    holder = wait.holder and (wait.holder.pid, wait.holder.tid, wait.holder.task)
    known = wait.kind, wait.timed, wait.name, wait.detail, holder, wait.threads, wait.processes, wait.channels
    if wait.kind is WaitKind.SLEEP:
        return known
    if wait.kind in _SHARED and (holder or wait.channels):
        return known
    if wait.kind in _SHARED and node.process.fork:  # an inherited object keeps its identity
        return known, wait.subject, node.process.parent
    return known, wait.subject, node.process.pid


def groups(result: Result) -> list[Group]:
    """Those in the cause first, then those that the main thread waits for."""
    graph = WaitGraph(result.evidence)
    held, guilty = Holdings(graph), graph_links.at_fault(graph, result.cause)
    alike: dict[Hashable, list[Node]] = {}
    for node in dict.fromkeys([*guilty, *graph.chain(), *graph.nodes, *graph.tasks]):
        thread = node.thread
        unseen = not (thread.frames or thread.wait) and thread.activity is Activity.UNKNOWN
        if unseen and result.outcome is Outcome.LEAKED:
            continue  # the message has all that is known of it: its name, and the line that started it
        key = node if node in guilty[:_MOST_APART] else likeness(node, held.of(node.process.pid, thread.tid))
        alike.setdefault(key, []).append(node)
    involved = set(guilty)

    def group(nodes: list[Node]) -> Group:
        first, names = nodes[0], tuple(title(graph, node) for node in nodes)
        holds = tuple(one.in_words() for one in held.of(first.process.pid, first.thread.tid))
        return Group(tuple(nodes), names, graph.waits_on(first), first in involved, holds)

    return list(map(group, _crowds_last(list(alike.values()))))


def _crowds_last(found: list[list[Node]]) -> list[list[Node]]:
    """Many that wait at one place, each for an object of its own, must not push the others out of sight."""
    at_one_place: Counter[tuple[Stack, Stack]] = Counter()

    def is_surplus(nodes: list[Node]) -> bool:
        at_one_place[_place(nodes[0])] += 1
        return at_one_place[_place(nodes[0])] > _FEW_AT_ONE_PLACE

    return sorted(found, key=is_surplus)


def _positions(stack: Stack, origin: str) -> list[int]:
    return [index for index, frame in enumerate(stack) if frame.origin == origin]


def telling_frames(stack: Stack, most: int) -> Stack:
    """Innermost first. The frame where the wait began and the user's two ends stay, whatever `most` is."""
    stack = tuple(frame for frame in stack if frame.file != "<string>") or stack
    users, libraries = _positions(stack, "user"), _positions(stack, "library")
    functions = [index for index in users if stack[index].function != "<module>"]  # the outermost is the test
    with_variables = [index for index in users if stack[index].locals and index < 20]
    ends = {*sorted(users + libraries)[:1], *users[:1], *functions[-1:], *with_variables}
    rest = [index for index in [*libraries[:1], *users, *libraries[1:]] if index not in ends]
    kept = [*ends, *rest[: max(most - len(ends), 0)]] or range(min(most, len(stack), 2))
    return tuple(stack[index] for index in sorted(kept))


def telling_native_frames(stack: Stack, most: int) -> Stack:
    """The libraries' own frames. Of many, the innermost ones and the two where the thread has entered them."""
    own = tuple(frame for frame, _ in groupby(own_frames(stack)))  # a recursion shows once
    return own if len(own) <= most else (*own[: most - 2], *own[-2:])


def in_order(thread: Thread) -> Stack:
    """The native frames that Python has called, Python's, and those that have called it."""
    if thread.frames and thread.wait and not own_frames(thread.native_frames):
        return thread.frames
    inner, outer = split_at_python(thread.native_frames)
    return (*inner, *thread.frames, *outer)


def rows(stack: Stack) -> list[Frame | str]:
    """Folded frames in a row become one line that names their libraries. A stack that has no others stays whole."""
    if not own_frames(stack):
        return list(stack)
    found: list[Frame | str] = []
    for is_run, group in groupby(stack, is_folded):
        frames = list(group)
        if is_run:
            names = dict.fromkeys(
                library_of(one) if is_runtime(library_of(one)) else "the standard library" for one in frames
            )
            found.append(f"{len(frames)} {'frames' if frames[1:] else 'frame'} of {', '.join(names)}")
        else:
            found += frames
    return found
