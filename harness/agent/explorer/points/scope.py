"""Which code gets switch points, and the tables of its sites."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterable
from types import CodeType, FunctionType

from ..core.rules import rules
from . import minor_sites, opcodes, operands, sites

_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(os.path.dirname(__file__))))
KIT = os.path.join(_PACKAGE, "kit", "")
_OURS = (os.path.join(_PACKAGE, "agent", ""), KIT, "<frozen importlib", "<frozen zipimp")
# The first two do everything under their locks, which are switch points anyway. The rest run the test.
_TRUSTED = ("threading", "queue", "_pytest", "pluggy", "pytest_timeout")
_ON_A_CONDITION = {
    method.__code__
    for kind in (threading.Event, threading.Semaphore, threading.BoundedSemaphore, threading.Barrier)
    for method in vars(kind).values()
    if type(method) is FunctionType
}
_MOST_TABLES = 50_000


def _is_in(module: str, packages: Iterable[str]) -> bool:
    return any(module == package or module.startswith(package + ".") for package in packages)


class Scope:
    def __init__(self, only: Iterable[str], skipped: Iterable[str], own_file: str, *, insides: bool = False) -> None:
        """With `insides`, queues, events, semaphores and barriers have switch points too."""
        self.has_insides = insides
        self._only, self._skipped, self._own_file = tuple(only), tuple(skipped), own_file
        self.is_narrowed = bool(self._only or self._skipped)
        self.functions: frozenset[str] = frozenset()  # those of this process's schedules, if not all
        self._tables: dict[sites.Identity, sites.Table] = {}
        self.fresh: list[tuple[sites.Identity, sites.Facts]] = []  # what this process had to analyse itself

    def loaded(self) -> list[str]:
        """Those of the modules that it is narrowed to which exist here."""
        return [name for name in self._only if name in sys.modules]

    def table(self, code: CodeType, variables: dict[str, object]) -> sites.Table:
        if self.functions and sites.function_of(code.co_filename, code.co_name) not in self.functions:
            return {}
        identity = sites.identity(code)
        table = self._tables.get(identity)
        if table is None:
            facts: sites.Facts = []
            if self.covers(code, str(variables.get("__name__"))):
                facts = sites.analyse(code, variables)
                facts = opcodes.complete(code, facts) if rules.has_all_sites else facts
                facts = minor_sites.add(code, facts) if rules.has_anchors else facts
                facts = operands.describe(code, facts)
            self.fresh.append((identity, facts))
            table = self._tables[identity] = sites.table(identity, facts)
        if self.functions:  # a narrow schedule spares itself the look at the values
            return {offset: site for offset, site in table.items() if site.subject_at is None}
        return table

    def covers(self, code: CodeType, module: str) -> bool:
        file = code.co_filename
        if file.startswith(_OURS) or _is_in(module, self._skipped):
            return False
        if self.has_insides and (module == "queue" or (module == "threading" and code in _ON_A_CONDITION)):
            return True
        return file == self._own_file or (_is_in(module, self._only) if self._only else not _is_in(module, _TRUSTED))

    def adopt(self, analysed: Iterable[tuple[sites.Identity, sites.Facts]]) -> None:
        """Take over the work of a fork, so that later forks need not repeat it."""
        for identity, facts in analysed:
            if identity not in self._tables and len(self._tables) < _MOST_TABLES:
                self._tables[identity] = sites.table(identity, facts)
