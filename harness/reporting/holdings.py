"""Who holds what: each lock or slot once, from its holder's side and from the side of those that wait for it."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..diagnosis import phrases
from ..diagnosis.wait_graph import Node, WaitGraph
from ..model.evidence import Fate, Frame, Party, Pool, Wait, WaitKind

_MOST_NAMED = 4


@dataclass(frozen=True, eq=False)
class Holding:
    lock: str  # in words
    holder: Party
    taken_at: Frame | None
    waiters: list[Node]
    subject: int = 0  # the lock's identity, if that is known
    label: object = None  # without an identity, this tells it from its holder's other locks

    def in_words(self) -> str:
        return self.lock + (f" since {phrases.where(self.taken_at)}" if self.taken_at else "")

    def is_same_lock(self, other: Holding) -> bool:
        return self.subject == other.subject if self.subject and other.subject else self.label == other.label


def size(node: Node) -> int:
    """A task may stand for a crowd."""
    return node.task.count if node.task else 1


def slot(wait: Wait, pool: Pool) -> str:
    whole = f"the {pool.name}" if pool.name else "the executor" if pool.executor else phrases.thing(wait)
    return f"a {'worker' if pool.executor else 'slot'} of {whole}"


def _lock(words: str, name: str, holder: Party, taken_at: Frame | None, subject: int) -> Holding:
    label = name or (taken_at and (taken_at.file, taken_at.line)) or words
    return Holding(words, holder, taken_at, [], subject, label)


class Holdings:
    def __init__(self, graph: WaitGraph) -> None:
        self._graph = graph
        self._by_holder: dict[tuple[int, int], list[Holding]] = {}
        self._queues: dict[object, list[Node]] = {}  # all the slots of a pool have the same waiters
        self._holders_names = {
            (process.pid, held.subject): f"`{held.name}`"
            for process in graph.evidence.processes
            for held in process.held
            if held.subject and held.name
        }
        for node in [*graph.nodes, *graph.tasks]:
            wait = node.thread.wait
            if wait and wait.pool:
                self._add_slots(node, wait, wait.pool)
            elif wait and wait.holder:
                self._add_awaited(node, wait, wait.holder)
        for process in graph.evidence.processes:
            for held in (*process.held, *(process.fork.held if process.fork else ())):
                words = f"`{held.name}`" if held.name else "a lock"
                self._add(process.pid, _lock(words, held.name, held.holder, held.taken_at, held.subject))

    def _add_awaited(self, node: Node, wait: Wait, holder: Party) -> None:
        has_a_plain_name = wait.name and wait.kind not in (WaitKind.GIL, WaitKind.IMPORT)
        words = f"`{wait.name}`" if has_a_plain_name else phrases.thing(wait)
        # An identity means nothing in another process.
        subject = wait.subject if holder.pid == node.process.pid or holder.fate is Fate.LOST else 0
        words = self._holders_names.get((node.process.pid, subject), words)  # the holder may call it something else
        self._add(node.process.pid, _lock(words, wait.name, holder, wait.taken_at, subject)).waiters.append(node)

    def _add_slots(self, node: Node, wait: Wait, pool: Pool) -> None:
        pid, what = node.process.pid, slot(wait, pool)
        waiters = self._queues.setdefault((pid, what, pool.takers), [])
        for index, taker in enumerate(() if waiters else pool.takers):
            if other := self._graph.find(pid, taker.tid):
                holder = Party(pid, taker.tid, other.thread.name)
                self._add(pid, Holding(what, holder, taker.at, waiters, label=(what, index)))
        waiters.append(node)

    def _add(self, pid: int, holding: Holding) -> Holding:
        holder = holding.holder
        whose = pid if holder.fate is Fate.LOST else holder.pid, holder.task or holder.tid
        known = self._by_holder.setdefault(whose, [])
        if same := next(filter(holding.is_same_lock, known), None):
            return same
        known.append(holding)
        return holding

    def of(self, pid: int, tid: int) -> list[Holding]:
        """Those that are waited for first. For a lost thread, `pid` is the process that lacks it."""
        return list(self._by_holder.get((pid, tid), ()))

    def all(self) -> list[Holding]:
        found = [holding for known in self._by_holder.values() for holding in known]
        return sorted(found, key=lambda holding: not holding.waiters)

    def holder(self, holding: Holding) -> str:
        who = holding.holder
        if node := self._graph.holder_of(who):
            who = replace(who, name=self._graph.short_name(node))
        fate = {Fate.ALIVE: "", Fate.ENDED: " (ended)", Fate.LOST: " (lost in a fork)"}[who.fate]
        return phrases.party(who, 0 if len(self._graph.by_process) > 1 else who.pid) + fate

    def wanted_by(self, holding: Holding) -> str:
        named = [self._graph.name(node) for node in holding.waiters[:_MOST_NAMED]]
        total = sum(map(size, holding.waiters))
        if total == len(named):
            return ", ".join(named)
        return f"{total:,} in all: {', '.join(named)} and {total - len(named):,} more"
