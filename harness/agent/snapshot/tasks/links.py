"""Whom a task needs: the tasks that it joins, those that hold what it wants, or the threads that do its work."""

from __future__ import annotations

from types import FrameType

from ...cpython.origins import installed_module, is_installed
from ...frames import naming
from ...loops.asyncio_tasks import gathered, is_future, told_of_end
from ..scopes import Scope

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterable

    from ...frames.stacks import Site
    from .suspended import Task

_TAKING, _GIVING = ("acquire", "get"), ("release", "put", "put_nowait")


class Links:
    def __init__(self, tasks: list[Task]) -> None:
        self._tasks = tasks
        self.by_object = {id(task.task): task for task in tasks}
        self._completed_by: dict[int, list[Task]] = {}  # by the future, or the queue, that their end is passed to
        self._inside: dict[int, list[Task]] = {}  # by the object whose block they are in
        self._joined: dict[int, list[Task]] = {}
        self._acquiring: list[Task] | None = None
        self._holders: dict[int, list[Task]] = {}
        for task in tasks:
            for value in set(map(id, told_of_end(task.task))):
                self._completed_by.setdefault(value, []).append(task)
            for value in {id(entry[0]) for entry in task.entered}:
                self._inside.setdefault(value, []).append(task)

    def joined(self, task: Task) -> list[Task]:
        """Through `await`, gather, wait, wait_for, shield, as_completed, a task group or a nursery."""
        members = _group_members(task)
        if members:
            return self._known(members)
        if task.wait.kind == "future":
            return self._behind(task.future) or [one for future in _given_futures(task) for one in self._behind(future)]
        inside_asyncio = any(installed_module(frame) == "asyncio.tasks" for frame in task.wait.callers[:1])
        return self._completed_by.get(id(task.wait.subject), []) if inside_asyncio else []

    def in_its_groups(self, task: Task) -> list[Task]:
        """The members of the task groups and nurseries whose blocks it is in."""
        managers = [one for _, manager, _ in task.entered for one in (manager, naming.attribute(manager, "_nursery"))]
        return self._known(one for manager in managers for one in _members_of(manager))

    def _behind(self, future: Any) -> list[Task]:
        if id(future) not in self._joined and is_future(future):
            children = gathered(future)
            if id(future) in self.by_object:
                found = [self.by_object[id(future)]]
            elif children:
                found = [task for child in children if not child.done() for task in self._behind(child)]
            else:
                found = self._completed_by.get(id(future), [])
            self._joined[id(future)] = found
        return self._joined.get(id(future), [])

    def _known(self, objects: Iterable[Any]) -> list[Task]:
        found = [self.by_object[id(one)] for one in objects if id(one) in self.by_object]
        return sorted(found, key=lambda task: (len(task.name), task.name))

    def serving(self, subjects: list[Any]) -> list[Task]:
        """The tasks that are to answer a thread, which waits on these futures or queues."""
        found = [task for subject in subjects for task in self._completed_by.get(id(subject), ())]
        wanted = set(map(id, subjects))
        for task in self._tasks if not found else ():
            runners = [frame for frame in task.frames[-3:] if is_installed(frame.f_code.co_filename)]
            values = [value for frame in runners for value in frame.f_locals.values()]
            values += [frame.f_locals.get("self") for frame in task.frames if frame.f_code.co_name == "run"]
            if any(id(one) in wanted for value in values for one in (value, naming.attributes(value).get("queue"))):
                found.append(task)
        return found

    def owners(self, parts: list[Any]) -> list[Any]:
        """The tasks, ended or not, that a lock or a limiter has noted itself."""
        stored = [naming.attributes(part) for part in parts]
        named = [one.get(name) for one in stored for name in ("_owner", "_owner_task")]
        return [one for one in named if one is not None] + [b for one in stored for b in one.get("_borrowers", ())]

    def holders(self, task: Task) -> list[Task]:
        """Of the lock or semaphore that the task awaits."""
        key = id(task.parts[-1])
        if key not in self._holders:
            inside = [one for part in task.parts for one in self._inside.get(id(part), ())]
            found = self._known(self.owners(task.parts)) or list({id(one): one for one in inside}.values())
            self._holders[key] = found or [one for one in self._possible_takers() if _acquired(one, task.parts)]
        return self._holders[key]

    def _possible_takers(self) -> list[Task]:
        """A few tasks from each place that may lie behind an `acquire` or a `get`."""
        if self._acquiring is None:
            places: dict[object, list[Task]] = {}
            for task in self._tasks:
                places.setdefault(task.place, []).append(task)
            groups = [g for g in places.values() if any(map(_may_take, _own(g[0])))]
            self._acquiring = [task for group in sorted(groups, key=len) for task in group[:16]][:64]
        return self._acquiring

    def wrappers(self, task: Task) -> list[Any]:
        """The libraries' objects through which the task asks for the awaited one."""
        return [frame.f_locals.get("self") for frame in task.wait.callers[:2] if frame in task.inner and task.parts]


def _group_members(task: Task) -> set[Any]:
    """The tasks of the group or nursery whose block this task is leaving."""
    for frame in task.inner:
        if frame.f_code.co_name in ("__aexit__", "_aexit", "_nested_child_finished"):
            members = _members_of(frame.f_locals.get("self"))
            if members:
                return members
    return set()


def _members_of(group: object) -> set[Any]:
    stored = naming.attributes(group)
    members = stored.get("_tasks", stored.get("_children"))
    return members if type(members) is set else set()


def _given_futures(task: Task) -> list[Any]:
    """What the task has passed to `wait_for` or `wait`."""
    given = [frame.f_locals.get(name) for frame in task.inner[:2] for name in ("fut", "fs")]
    return [one for value in given for one in (value if type(value) is set else [value])]


def takes_any(task: Task) -> bool:
    """It goes on as soon as one of the tasks that it joins has ended."""
    ways = [frame.f_locals.get("return_when") for frame in task.inner[:2]]
    return "FIRST_COMPLETED" in ways or any(frame.f_code.co_name == "_wait_for_one" for frame in task.inner)


def _own(task: Task) -> list[FrameType]:
    """Its own frames, and those of the generators whose `with` blocks it is in."""
    return task.outer + [held for held, _, _ in task.entered if type(held) is FrameType]


def results(task: Task) -> list[Any]:
    """The futures that the task awaits, and those of other kinds whose result would be passed on to them."""
    futures: list[Any] = [task.future, *(frame.f_locals.get("fut") for frame in task.inner[:2])]
    futures += gathered(task.future)[:100]
    futures = [one for one in futures if is_future(one) and not one.done()]
    sources = [one for future in futures for one in told_of_end(future)]
    return list({id(one): one for one in [*futures, *filter(is_future, sources)]}.values())


def _may_take(frame: FrameType) -> bool:
    return not set(_TAKING).isdisjoint(frame.f_code.co_names)


def _acquired(task: Task, parts: list[Any]) -> Site | None:
    """Where the task has called `acquire` or `get`, with no `release` or `put` between there and where it is now."""
    for scope in map(Scope.of_frame, filter(_may_take, _own(task))):
        behind = [call for call in scope.outline.calls if call.index < scope.position]
        calls = [call for call in behind if scope.is_call_on(call, (*_TAKING, *_GIVING), parts)]
        is_asking = any(call in scope.current.parts for call in calls[-1:])  # as in `wait_for(lock.acquire())`
        if calls and scope.is_call_on(calls[-1], _TAKING, parts) and not is_asking:
            return scope.outline.site(calls[-1].index)
    return None


def taken_at(holder: Task, parts: list[Any]) -> Site | None:
    for held, manager, frame in holder.entered:
        if any(held is part for part in parts):
            scope = Scope.of_frame(frame)
            behind = [call for call in scope.outline.calls if call.index < scope.position]
            entries = [call for call in behind if call.method in ("__aenter__", "__enter__")]
            entries = [call for call in entries if scope.value(call.receiver) is manager] or entries
            return scope.outline.site(entries[-1].index if entries else scope.position)
    return _acquired(holder, parts)
