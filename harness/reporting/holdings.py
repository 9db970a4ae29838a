"""Who holds what: each lock once, from its holder's side and from the side of those that wait for it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..diagnosis import phrases
from ..diagnosis.wait_graph import Node, WaitGraph
from ..model.evidence import Evidence, Fate, Frame, Party, WaitKind

_Holder = tuple[int, int]  # the process in which it has the lock, and its thread; 0 for a whole process


@dataclass(eq=False)
class Holding:
    lock: str  # in words
    holder: Party
    taken_at: Frame | None
    waiters: list[str] = field(default_factory=list)


class Holdings:
    def __init__(self, evidence: Evidence) -> None:
        self._by_holder: dict[_Holder, dict[object, Holding]] = {}
        graph = WaitGraph(evidence)
        self._several = len(evidence.processes) > 1
        for node in [*graph.nodes, *graph.tasks]:
            for pid, name, holding in _wanted_by(node):
                self._add(pid, name, holding).waiters.append(graph.name(node))
        for process in evidence.processes:
            for held in (*process.held, *(process.fork.held if process.fork else ())):
                lock = f"`{held.name}`" if held.name else "a lock"
                self._add(process.pid, held.name, Holding(lock, held.holder, held.taken_at))

    def _add(self, pid: int, name: str, holding: Holding) -> Holding:
        holder, at = holding.holder, holding.taken_at
        known = self._by_holder.setdefault((pid if holder.fate is Fate.LOST else holder.pid, holder.tid), {})
        return known.setdefault(name or (at and (at.file, at.line)) or holding.lock, holding)

    def of(self, pid: int, tid: int) -> list[Holding]:
        """Those that are waited for first. For a lost thread, `pid` is the process that lacks it."""
        return list(self._by_holder.get((pid, tid), {}).values())

    def all(self) -> list[Holding]:
        found = [holding for known in self._by_holder.values() for holding in known.values()]
        return sorted(found, key=lambda holding: not holding.waiters)

    def holder(self, holding: Holding) -> str:
        who = holding.holder
        fate = {Fate.ALIVE: "", Fate.ENDED: " (ended)", Fate.LOST: " (lost in a fork)"}[who.fate]
        return phrases.party(who, 0 if self._several else who.pid) + fate


def _wanted_by(node: Node) -> Iterator[tuple[int, str, Holding]]:
    wait = node.thread.wait
    if wait and wait.holder:
        whole = wait.kind in (WaitKind.GIL, WaitKind.IMPORT) or not wait.name
        lock = phrases.thing(wait) if whole else f"`{wait.name}`"
        yield node.process.pid, wait.name, Holding(lock, wait.holder, wait.taken_at)


def in_words(holding: Holding) -> str:
    return holding.lock + (f" since {phrases.where(holding.taken_at)}" if holding.taken_at else "")
