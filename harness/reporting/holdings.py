"""Who holds what: each lock or slot once, from its holder's side and from the side of those that wait for it."""

from __future__ import annotations

from dataclasses import dataclass

from ..diagnosis import phrases
from ..diagnosis.wait_graph import Node, WaitGraph
from ..model.evidence import Fate, Frame, Party, Pool, Wait, WaitKind


@dataclass(frozen=True, eq=False)
class Holding:
    lock: str  # in words
    holder: Party
    taken_at: Frame | None
    waiters: list[str]

    def in_words(self) -> str:
        return self.lock + (f" since {phrases.where(self.taken_at)}" if self.taken_at else "")


def slot(wait: Wait, pool: Pool) -> str:
    whole = f"the {pool.name}" if pool.name else "the executor" if pool.executor else phrases.thing(wait)
    return f"a {'worker' if pool.executor else 'slot'} of {whole}"


class Holdings:
    def __init__(self, graph: WaitGraph) -> None:
        self._graph = graph
        self._by_holder: dict[tuple[int, int], dict[object, Holding]] = {}
        self._queues: dict[object, list[str]] = {}  # all the slots of a pool have the same waiters
        for node in [*graph.nodes, *graph.tasks]:
            wait = node.thread.wait
            if wait and wait.pool:
                self._add_slots(node, wait, wait.pool)
            elif wait and wait.holder:
                whole = wait.kind is WaitKind.GIL or wait.kind is WaitKind.IMPORT or not wait.name
                holding = Holding(phrases.thing(wait) if whole else f"`{wait.name}`", wait.holder, wait.taken_at, [])
                self._add(node.process.pid, wait.name, holding).waiters.append(graph.name(node))
        for process in graph.evidence.processes:
            for held in (*process.held, *(process.fork.held if process.fork else ())):
                lock = f"`{held.name}`" if held.name else "a lock"
                self._add(process.pid, held.name, Holding(lock, held.holder, held.taken_at, []))

    def _add_slots(self, node: Node, wait: Wait, pool: Pool) -> None:
        pid, what = node.process.pid, slot(wait, pool)
        waiters = self._queues.setdefault((pid, what, pool.takers), [])
        for index, taker in enumerate(() if waiters else pool.takers):
            if other := self._graph.find(pid, taker.tid):
                holding = Holding(what, Party(pid, taker.tid, other.thread.name), taker.at, waiters)
                self._add(pid, (what, index), holding)
        waiters.append(self._graph.name(node))

    def _add(self, pid: int, name: object, holding: Holding) -> Holding:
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
        return phrases.party(who, 0 if len(self._graph.by_process) > 1 else who.pid) + fate
