"""Which code gets switch points, and the tables of its sites."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterable
from types import CodeType, FunctionType

from ...cpython import sites
from ...cpython.sites.actions import Action
from ..core.operations import WHILE_LAP, Site
from ..core.rules import rules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable, Dict

    Table = Dict[int, Site]  # by offset

_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(os.path.dirname(__file__))))
KIT = os.path.join(_PACKAGE, "kit", "")
_OURS = (os.path.join(_PACKAGE, "agent", ""), KIT, "<frozen importlib", "<frozen zipimp")
# The first two do everything under their locks, which are switch points anyway. The rest run the test.
_TRUSTED = ("threading", "queue", "_pytest", "pluggy", "pytest_timeout")
_ON_A_CONDITION = {
    method.__code__
    for kind in (threading.Event, threading.Semaphore, threading.BoundedSemaphore, threading.Barrier)
    for method in (*vars(kind).values(), vars(threading.Barrier)["n_waiting"].fget)
    if type(method) is FunctionType
}
_MOST_TABLES = 50_000


def _is_in(module: str, packages: Iterable[str]) -> bool:
    return any(module == package or module.startswith(package + ".") for package in packages)


def function_of(file: str, name: str) -> str:
    """The same on every machine, and when lines move."""
    return f"{file.rpartition('/')[2]}:{name}"


def has_a_while_loop(table: Table) -> bool:
    return any(site.lap == WHILE_LAP for site in table.values())


def may_wait_in_one_call(code: CodeType, table: Table) -> bool:
    """The loop of a generator is there to yield."""
    return has_a_while_loop(table) and not sites.is_a_generator(code)


def _table(identity: sites.Identity, found: sites.Sites) -> Table:
    file, table = identity[0], {}
    function = function_of(file, identity[2])
    for offset, key, verb, lap, line, action, subject_at in found:
        site = table[offset] = Site(
            hash((identity[:3], offset)), sys.intern(key), verb, lap, file, line, Action(*action)
        )
        site.function, site.offset, site.subject_at = function, offset, subject_at
    return table


class Scope:
    def __init__(
        self,
        only: Iterable[str],
        skipped: Iterable[str],
        own_file: str,
        *,
        insides: bool = False,
        opened: Iterable[str] = (),
    ) -> None:
        """With `insides`, queues, events, semaphores and barriers have switch points too, and so has a start."""
        self.has_insides = insides
        self._only, self._skipped, self.own_file = tuple(only), tuple(skipped), own_file
        self._opened = tuple(opened)  # modules that would otherwise be trusted
        self.wants: Callable[[Site], bool] | None = None  # which sites this process needs, if not all
        self.used: list[Table] = []  # the whole tables of the code that it has run, if it `wants` only some sites
        self.is_narrowed = bool(self._only or self._skipped)
        self.functions: frozenset[str] = frozenset()  # those of this process's schedules, if not all
        self._tables: dict[sites.Identity, Table] = {}
        self.fresh: list[tuple[sites.Identity, sites.Sites]] = []  # what this process had to analyse itself

    def loaded(self) -> list[str]:
        """Those of the modules that it is narrowed to which exist here."""
        return [name for name in self._only if name in sys.modules]

    def table(self, code: CodeType, variables: dict[str, object]) -> Table:
        """The sites that this process's schedules have. A narrow one spares itself the look at the values."""
        if self.functions and function_of(code.co_filename, code.co_name) not in self.functions:
            return {}
        table = self.all_sites(code, variables)
        if self.wants is not None:
            self.used.append(table)
            return {offset: site for offset, site in table.items() if self.wants(site)}
        if self.functions:
            return {offset: site for offset, site in table.items() if site.subject_at is None}
        return table

    def all_sites(self, code: CodeType, variables: dict[str, object]) -> Table:
        if code.co_filename.startswith(_OURS):
            return {}
        identity = sites.identity(code)
        table = self._tables.get(identity)
        if table is None:
            found: sites.Sites = []
            if self.covers(code, str(variables.get("__name__"))):
                found = sites.find(code, variables, with_unkeyed=rules.has_all_sites, with_minor=rules.has_anchors)
            self.fresh.append((identity, found))
            table = self._tables[identity] = _table(identity, found)
        return table

    def covers(self, code: CodeType, module: str) -> bool:
        file = code.co_filename
        if file.startswith(_OURS) or _is_in(module, self._skipped):
            return False
        if self.has_insides and (module == "queue" or (module == "threading" and code in _ON_A_CONDITION)):
            return True
        if file == self.own_file or module in self._opened:
            return True
        return _is_in(module, self._only) if self._only else not _is_in(module, _TRUSTED)

    def adopt(self, analysed: Iterable[tuple[sites.Identity, sites.Sites]]) -> None:
        """Take over the work of a fork, so that later forks need not repeat it."""
        for identity, found in analysed:
            if identity not in self._tables and len(self._tables) < _MOST_TABLES:
                self._tables[identity] = _table(identity, found)
