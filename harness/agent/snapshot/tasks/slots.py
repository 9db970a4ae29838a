"""Say of a task's wait whether it is for a slot of a pool, and which tasks have the slots."""

from __future__ import annotations

import re

from ...frames import naming, stacks
from ...wire.snapshot import PoolFacts
from .. import pools, waits
from . import links

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable

    from ...frames.stacks import Site
    from .suspended import Task

_LIMIT = re.compile(r"_*(max_?(size|conn\w*|value)|limit\w*|capacity|total_tokens|bound_value)")
_MEMBERS = re.compile(r"conn|acquired|in_use|used|holder|busy")
_NEAREST = 4
_MOST_TAKERS = 32
_MOST_SEARCHED = 64


def _limits(owner: object) -> list[int]:
    return [n for name, n in naming.attributes(owner).items() if type(n) is int and n > 0 and _LIMIT.fullmatch(name)]


def _full(task: Task) -> tuple[object, int] | None:
    """A library's object that makes the task wait, and has as many members as its limit allows."""
    for frame in [frame for frame in task.wait.callers[:_NEAREST] if frame in task.inner]:
        owner = frame.f_locals.get("self")
        stored = naming.attributes(owner).items()
        sizes = [len(members) for name, members in stored if type(members) in (list, set) and _MEMBERS.search(name)]
        for limit in _limits(owner):
            if limit in sizes:
                return owner, limit
    return None


def _is_asking(task: Task, pool: object) -> bool:
    asks = any(frame.f_locals.get("self") is pool for frame in task.wait.callers[:_NEAREST])
    return asks and task.wait.kind not in ("read", "write", "sleep", "tasks")


class Slots:
    def __init__(self, found: links.Links, tasks: list[Task], ident: Callable[[Task], int]) -> None:
        self._links, self._tasks, self._ident = found, tasks[:_MOST_SEARCHED], ident
        self._known: dict[int, PoolFacts] = {}  # by the pool

    def of_task(self, task: Task, name: str) -> PoolFacts | None:
        wait = task.wait
        if wait.kind == "lock":
            return None
        entered = bool(task.needs) or any(frame.f_code.co_name == "__aenter__" for frame in task.inner)
        signal = waits.BlockingCall("event", wait.subject, False, wait.callers) if wait.kind == "future" else wait
        lender, full = pools.lender(signal, name, entered=entered), _full(task)
        if full:
            lender = pools.Lender(type(full[0]).__name__, [full[0]], [])
        if lender is None:
            return None
        if id(lender.parts[-1]) not in self._known:
            holders = task.needs or (self._links.holders(task) if wait.kind == "queue_get" else [])
            holders = list({self._ident(one): one for one in reversed(holders)}.values())[::-1][:_MOST_TAKERS]
            takers = [(self._ident(one), links.taken_at(one, task.parts), "") for one in holders]
            size = full[1] if full else lender.size or next((n for part in task.parts for n in _limits(part)), 0)
            self._known[id(lender.parts[-1])] = PoolFacts(lender.name, size, takers or self._loans(lender))
        return self._known[id(lender.parts[-1])]

    def _loans(self, lender: pools.Lender) -> list[tuple[int, Site | None, str]]:
        """Tasks that keep something of the pool's in a variable, and those that are in a call which uses the pool."""
        pool, passed = lender.parts[-1], set(map(id, lender.parts))
        for task in self._tasks:
            if _is_asking(task, pool):
                passed.update(id(frame.f_locals.get("self")) for frame in task.frames)
        found: list[tuple[int, Site | None, str]] = []
        for task in self._tasks:
            own = task.frames[len(task.inner) :]
            found += [(self._ident(task), site, name) for name, site in pools.loans(lender, own, passed, depth=6)]
            values = [value for frame in task.inner for value in frame.f_locals.values()]
            near = [one for value in values for one in (value, *naming.attributes(value).values())]
            if lender.name and not _is_asking(task, pool) and any(one is pool for one in near):
                found.append((self._ident(task), stacks.sites(own or task.frames)[0], ""))
        return found[:_MOST_TAKERS]
