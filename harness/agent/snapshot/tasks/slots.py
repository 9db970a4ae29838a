"""Say of a task's wait whether it is for a slot of a pool, and which tasks have the slots."""

from __future__ import annotations

from types import FrameType

from ...frames import naming, stacks
from ...wire.snapshot import PoolFacts
from .. import pools
from ..scopes import owner_of
from . import links

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable

    from ...frames.stacks import Site
    from .suspended import Task

_NEAREST = 4
_MOST_TAKERS = 32
_MOST_SEARCHED = 64


def _is_asking(task: Task, pool: object) -> bool:
    asks = any(owner_of(frame) is pool for frame in task.wait.callers[:_NEAREST])
    return asks and task.wait.kind not in ("pipe_read", "pipe_write", "sleep", "tasks")


def _is_using(task: Task, pool: object) -> bool:
    """A library's frame of the task has the pool at hand, and is past asking it for a slot."""
    values = [value for frame in task.inner for value in frame.f_locals.values()]
    near = [one for value in values for one in (value, *naming.attributes(value).values())]
    return not _is_asking(task, pool) and any(one is pool for one in near)


class Slots:
    def __init__(self, found: links.Links, tasks: list[Task], ident: Callable[[Task], int]) -> None:
        self._links, self._tasks, self._ident = found, tasks[:_MOST_SEARCHED], ident
        self._known: dict[int, PoolFacts] = {}  # by the pool

    def of_task(self, task: Task) -> PoolFacts | None:
        entered = bool(task.needs) or any(frame.f_code.co_name == "__aenter__" for frame in task.inner)
        lender = pools.lender(task.wait, entered=entered)
        if lender is None:
            return None
        if id(lender.owner) not in self._known:
            holders = task.needs or (self._links.holders(task) if task.wait.kind == "queue_get" else [])
            holders = list({self._ident(one): one for one in reversed(holders)}.values())[::-1][:_MOST_TAKERS]
            takers = [(self._ident(one), links.taken_at(one, task.parts), "") for one in holders]
            size = lender.size or pools.limit_of(task.parts)
            self._known[id(lender.owner)] = PoolFacts(lender.name, size, takers or self._loans(lender, task))
        return self._known[id(lender.owner)]

    def _loans(self, lender: pools.Lender, waiter: Task) -> list[tuple[int, Site | None, str]]:
        """Tasks that keep something of the pool's, and those that are in a call which uses the pool."""
        loans = lender.loans(waiter.wait)
        found: list[tuple[int, Site | None, str]] = []
        for task in self._tasks:
            found += [(self._ident(task), site, name) for name, site in loans.on(task.outer)]
            lent = any(type(held) is FrameType and loans.were_made_to(held) for held, _, _ in task.entered)
            if lent or (lender.name and _is_using(task, lender.owner)):
                found.append((self._ident(task), stacks.sites(task.outer or task.frames)[0], ""))
        return found[:_MOST_TAKERS]
