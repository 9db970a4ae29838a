"""Choose what the picture of a wait-for graph shows: a box for each process, a card for each thread or task."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field

from ..diagnosis import phrases
from ..diagnosis.wait_graph import Node, WaitGraph, is_service
from ..model.evidence import Activity, Fate, Frame, Party, Process, Stack
from ..model.results import CauseKind, Result
from . import graph_links
from .holdings import Holding, Holdings, slot

_MOST_BOXES, _MOST_CARDS, _MOST_APART = 4, 7, 5


@dataclass(eq=False)
class Card:
    name: str
    doing: str
    at: Frame | None
    state: str = ""  # "cause", "lost", "ended" or "running"
    holds: list[Holding] = field(default_factory=list)
    members: dict[Hashable, str] = field(default_factory=dict)  # the names of the threads that it stands for
    unnamed: int = 0  # further tasks that it stands for


@dataclass(eq=False)
class Box:
    title: str
    note: str = ""
    ended: bool = False
    pids: set[int] = field(default_factory=set)
    cards: dict[Hashable, Card] = field(default_factory=dict)


class Cards:
    """Threads and processes that are stuck alike share a card or a box. Those nearest to the cause get the room."""

    def __init__(self, result: Result) -> None:
        self.boxes: dict[Hashable, Box] = {}
        self.arrows: dict[tuple[Card, Card], bool] = {}  # true if it cannot go on otherwise; false if that might help
        self.left_out = 0
        self._graph = graph = WaitGraph(result.evidence)
        self._holdings = Holdings(graph)
        guilty = graph_links.complete(graph, result.cause)
        chain = graph.chain()
        lead = chain[:_MOST_APART] if set(guilty) <= set(chain[:_MOST_APART]) else chain[:1]
        near = dict.fromkeys([*lead, *graph.chain(guilty), *chain])
        self._guilty = set(guilty) if result.cause and result.cause.kind is not CauseKind.UNKNOWN else set()
        self._apart = set(list(near)[:_MOST_APART])
        own_box = list(dict.fromkeys(node.process.pid for node in near))[: _MOST_BOXES - 1]
        self._box_keys = {p.pid: p.pid if p.pid in own_box else _likeness(p) for p in result.evidence.processes}
        cards: dict[Node, Card | None] = {}
        for node in dict.fromkeys([*near, *graph.tasks, *graph.nodes]):
            if is_service(node) and node not in self._guilty and node is not graph.nodes[0]:
                cards[node], self.left_out = None, self.left_out + 1  # it would only crowd the program's own
                continue
            cards[node] = card = self._live(node)
            if card and node in near:
                self._add_missing(node, card)
            if card and guilty[:1] == [node] and result.cause and result.cause.kind is CauseKind.WORKER_EXITED:
                self._add_dead_workers(node, card)
        for node, card in cards.items():
            telling = node in self._guilty or not self._guilty  # the others' hopes would be clutter
            hopes = [other for other in node.hopes_for if telling or other.loop is node]
            if node is graph.nodes[0] and not node.needs:  # this ties the main thread to the cause
                hopes = [*hopes, *(other for other in graph.able_to_end(node) if other in self._guilty)]
            for other, needed in [*((n, True) for n in node.needs), *((n, False) for n in hopes)]:
                if card is not cards[other] or node is other:
                    self._arrow(card, cards[other], needed)
            if card and node.thread.wait and (holder := node.thread.wait.holder) and holder.fate is not Fate.ALIVE:
                self._arrow(card, self._gone(holder, node.process), True)
        for process in result.evidence.processes:
            for party in (*process.fork.lost, *process.fork.lost_native) if process.fork else ():
                self._lost(party, process, awaited=False)
        if guilty and result.cause and result.cause.kind is CauseKind.PIPE_FULL:
            self._add_dead_workers(guilty[0], None)

    def _box(self, process: Process) -> Box | None:
        fork = process.fork
        note = f"forked at {phrases.where(phrases.own_frame(fork.frames)).rpartition('/')[2]}" if fork else ""
        note = f"from a fork server, for {process.works_for}" if process.works_for else note
        note = note or (f"child of {process.parent}" if process.parent in self._box_keys else "the target")
        return self._kept(self._box_keys[process.pid], Box(f"Process {process.pid}", note), process.pid)

    def _kept(self, key: Hashable, box: Box, pid: int) -> Box | None:
        if key not in self.boxes and len(self.boxes) == _MOST_BOXES:
            return None
        self.boxes.setdefault(key, box).pids.add(pid)
        return self.boxes[key]

    def _card(self, box: Box | None, key: Hashable, card: Card, member: Hashable) -> Card | None:
        if box is None or (key not in box.cards and len(box.cards) == _MOST_CARDS):
            return None
        box.cards.setdefault(key, card).members[member] = card.name
        return box.cards[key]

    def _arrow(self, start: Card | None, end: Card | None, needed: bool) -> None:
        if start and end:
            self.arrows[start, end] = needed or self.arrows.get((start, end), False)

    def _live(self, node: Node) -> Card | None:
        thread, wait, guilty = node.thread, node.thread.wait, node in self._guilty
        doing = "is running" if thread.activity is Activity.SPINNING else "is in no known wait"
        if node.task and not wait:
            doing = f"awaits {node.task.awaits}" if node.task.awaits else "is suspended"
        if wait:
            what = phrases.object_of(wait, [other.thread.name for other in node.needs])
            if wait.pool:
                what = f"{what}, which needs " * wait.pool.executor + slot(wait, wait.pool)
            doing = f"{'awaits' if node.task else 'waits for'} {what}"
            doing += ", with a timeout" * (wait.timed and not doing.endswith("sleep"))
        holds = self._holdings.of(node.process.pid, thread.tid)
        holds += self._holdings.of(node.process.pid, 0) if thread.main else []
        alike = tuple(one.lock if one.waiters else one.taken_at for one in holds)
        key = node if node in self._apart else (thread.frames, wait and wait.kind, guilty, alike)
        awake = thread.activity in (Activity.POLLING, Activity.SPINNING) or bool(wait and wait.timed)
        state = "cause" if guilty else "running" * (awake and self._graph.evidence.proven)
        card = Card(thread.name, doing, phrases.own_frame(thread.frames), state, holds)
        kept = self._card(self._box(node.process), key, card, node)
        count = node.task.count if node.task else 1
        if kept:
            kept.unnamed += count - 1
        else:
            self.left_out += count
        return kept

    def _add_missing(self, node: Node, card: Card) -> None:
        """What a thread or task waits for besides live ones: those that are gone."""
        wait = node.thread.wait
        if wait is None:
            return
        if wait.holder and wait.holder.fate is not Fate.ALIVE:
            self._gone(wait.holder, node.process)
        if wait.signalled_further_up and node in self._guilty:
            self._arrow(card, card, False)
        for party in wait.gone:
            self._arrow(card, self._gone(party, node.process), False)

    def _add_dead_workers(self, node: Node, card: Card | None) -> None:
        if not (node.thread.wait and node.thread.wait.gone):
            for ended in self._graph.evidence.ended:
                if ended.worker and ended.party.ending and ended.parent == node.process.pid:
                    self._arrow(card, self._gone(ended.party, node.process), False)

    def _lost(self, party: Party, process: Process, *, awaited: bool) -> Card | None:
        """Those that nobody waits for, and that hold nothing, share one card."""
        box, member = self._box(process), (party.tid, process.pid)
        if box and not awaited and any(member in card.members for card in box.cards.values()):
            return None
        doing, at = "does not exist in this process", phrases.own_frame(party.last_frames)
        holds = self._holdings.of(process.pid, party.tid)
        at = at if awaited and at and at.line else None  # of a native thread only the library is known
        key = awaited, at, tuple(one.lock for one in holds)
        return self._card(box, key, Card(party.name, doing, at, "lost", holds), member)

    def _gone(self, party: Party, seen_from: Process) -> Card | None:
        if party.fate is Fate.LOST:
            return self._lost(party, seen_from, awaited=True)
        member, at = (party.pid, party.tid, party.name), phrases.own_frame(party.last_frames)
        holds = self._holdings.of(party.pid, party.tid)
        name = f"a job on {party.name}" if party.job else party.name
        card = Card(name, party.ending or "ended normally", at, "ended", holds)
        if party.tid:
            key = party.ending, at, tuple(one.lock for one in holds)
            return self._card(self._box(seen_from), key, card, member)
        box = self._kept("ended", Box(f"Process {party.pid}", "no longer exists", ended=True), party.pid)
        return self._card(box, party.ending, card, party.pid)


def _likeness(process: Process) -> frozenset[Stack]:
    return frozenset(thread.frames for thread in process.threads)
