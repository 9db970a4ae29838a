"""Choose one task to stand for all that are suspended in the same way, without making or hiding a cycle."""

from __future__ import annotations

from collections import Counter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable, Hashable, Iterable, Sequence

    from .suspended import Task

_FEW, _MOST = 12, 300
_MOST_OBJECTS = 12  # that tasks at one place are kept apart for


def fold(tasks: Sequence[Task], roots: Iterable[Task], mark: Callable[[Task], Hashable]) -> dict[Task, Task]:
    """Each task's stand-in. Two tasks share one if they wait at the same place for the same object.

    Tasks with different marks or needs stay apart. Where a crowd waits for many objects, the rest share one stand-in.
    The stand-ins come in the order of their importance.
    """
    alike = Counter(task.place for task in tasks)
    met, finished = _depth_first([*roots, *sorted(tasks, key=lambda task: alike[task.place])])
    stand_ins: dict[Task, Task] = {}
    first: dict[Hashable, dict[int | None, Task]] = {}  # of the tasks that are alike, one for each awaited object
    needed: dict[int, frozenset[Task]] = {}  # by the id of a list, which many tasks may share
    for task in finished:
        if id(task.needs) not in needed:
            needed[id(task.needs)] = frozenset(stand_ins.get(one, one) for one in task.needs)
        needs = needed[id(task.needs)]
        key = task.place, id(task.loop), mark(task), needs
        in_cycle = any(one not in stand_ins for one in needs)  # otherwise all that it needs was finished before it
        stand_ins[task] = task if in_cycle or len(tasks) <= _FEW else _first(first.setdefault(key, {}), task)
    kept = sorted((task for task in met if stand_ins[task] is task), key=lambda task: alike[task.place])
    spare: dict[Hashable, Task] = {}
    for task in kept[_MOST:]:  # these keep only their place
        stand_ins[task] = spare.setdefault((task.place, id(task.loop)), task)
        task.needs = []
    return {task: stand_ins[stand_ins[task]] for task in met}


def _depth_first(roots: list[Task]) -> tuple[list[Task], list[Task]]:
    """The tasks in the order in which a walk along their needs meets them, and in which it finishes them."""
    met: dict[Task, None] = {}
    finished: list[Task] = []
    walked: set[int] = set()  # the ids of the lists of needs, which many tasks may share
    for root in roots:
        path = [] if root in met else [(root, iter(root.needs))]
        met[root] = None
        while path:
            task, rest = path[-1]
            following = None if id(task.needs) in walked else next((one for one in rest if one not in met), None)
            if following is None:
                path.pop()
                walked.add(id(task.needs))
                finished.append(task)
            else:
                met[following] = None
                path.append((following, iter(following.needs)))
    return list(met), finished


def _first(by_object: dict[int | None, Task], task: Task) -> Task:
    has_room = task.wait.identity in by_object or len(by_object) < _MOST_OBJECTS
    return by_object.setdefault(task.wait.identity if has_room else None, task)
