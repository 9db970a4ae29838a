"""Choose what the picture of a wait-for graph shows: a box for each process, a card for each thread or task."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field

from ..diagnosis import phrases
from ..diagnosis.wait_graph import Node, WaitGraph, is_service
from ..model.evidence import Activity, Fate, Frame, Party, Process, Stack, WaitKind
from ..model.results import Cause, CauseKind, Result
from . import folding, graph_links
from .holdings import Holding, Holdings, size, slot

_MOST_BOXES, _MOST_APART = 4, 5
_MOST_CARDS, _MOST_FOR_THE_CAUSE = 10, 13  # in one box


@dataclass(eq=False)
class Card:
    name: str
    doing: str
    at: Frame | None
    state: str = ""  # "cause", "lost", "ended", "running", or "omitted" for the part of a cycle that has no room
    holds: list[Holding] = field(default_factory=list)
    members: dict[Hashable, str] = field(default_factory=dict)  # the names of the threads that it stands for
    unnamed: int = 0  # further tasks that it stands for
    is_blamed: bool = False  # it is lost or has ended, and the cause names it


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
        self._cause = result.cause or Cause(CauseKind.UNKNOWN, "")
        named = graph_links.complete(graph, result.cause)
        self._guilty = dict.fromkeys(named if self._cause.kind is not CauseKind.UNKNOWN else ())
        self._near = _nearest_first(graph, named)
        self._apart = set(list(self._near)[:_MOST_APART])
        own_box = list(dict.fromkeys(node.process.pid for node in self._near))[: _MOST_BOXES - 1]
        self._box_keys = {p.pid: p.pid if p.pid in own_box else _likeness(p) for p in result.evidence.processes}
        self._cards: dict[Node, Card] = {}
        for node in dict.fromkeys([*self._near, *graph.tasks, *graph.nodes]):
            self._add_live(node)
        self._close_the_cycle()
        for node, card in list(self._cards.items()):
            self._add_arrows(node, card)
        self._add_the_others_that_are_gone()

    def _add_live(self, node: Node) -> None:
        would_only_crowd = is_service(node) and node not in self._guilty and node is not self._graph.nodes[0]
        card = None if would_only_crowd else self._live(node)
        if card is None:
            self.left_out += size(node)
            return
        self._cards[node] = card
        card.unnamed += size(node) - 1
        if node in self._near:
            self._add_missing(node, card)
        if self._cause.kind is CauseKind.WORKER_EXITED and node is next(iter(self._guilty), None):
            self._add_dead_workers(node, card)

    def _close_the_cycle(self) -> None:
        """Where the cause leads on through threads that got no card, one card stands for that stretch."""
        for node in [node for node in self._guilty if node in self._cards]:
            stretch, after = self._undrawn_after(node)
            box = self._box(node.process)
            if stretch and after and box:
                card = Card(f"{len(stretch):,} more", "each waits for the next", None, "omitted")
                box.cards[card] = self._cards[stretch[0]] = card
                self.left_out -= sum(map(size, stretch))
                self._arrow(card, self._cards[after], True)

    def _undrawn_after(self, node: Node) -> tuple[list[Node], Node | None]:
        """The threads of the cause that this one needs in turn and that have no card, and the next that has one."""
        stretch: dict[Node, None] = {}
        while following := next((one for one in node.needs if one in self._guilty and one not in stretch), None):
            if following in self._cards:
                break
            stretch[node := following] = None
        return list(stretch), following

    def _add_arrows(self, node: Node, card: Card) -> None:
        for other in node.needs:
            self._link(node, other, True)
        for other in self._possible_wakers(node):
            self._link(node, other, False)
        holder = node.thread.wait.holder if node.thread.wait else None
        if holder and holder.fate is not Fate.ALIVE:
            self._arrow(card, self._gone(holder, node.process), True)

    def _possible_wakers(self, node: Node) -> list[Node]:
        """Only those worth an arrow. Away from the cause, they would be clutter."""
        is_telling = node in self._guilty or not self._guilty
        hopes = [other for other in node.hopes_for if is_telling or other.loop is node]
        if node is self._graph.nodes[0] and not node.needs:  # this ties the main thread to the cause
            hopes += [other for other in self._graph.able_to_end(node) if other in self._guilty]
        return hopes

    def _link(self, node: Node, other: Node, needed: bool) -> None:
        start, end = self._cards[node], self._cards.get(other)
        if start is not end or node is other:
            self._arrow(start, end, needed)

    def _add_the_others_that_are_gone(self) -> None:
        first = next(iter(self._guilty), None)
        if first:
            for party in self._cause.gone:
                self._gone(party, first.process)
        for process in self._graph.evidence.processes:
            for party in (*process.fork.lost, *process.fork.lost_native) if process.fork else ():
                self._lost(party, process, awaited=False)
        if first and self._cause.kind is CauseKind.PIPE_FULL:
            self._add_dead_workers(first, None)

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
        room = _MOST_FOR_THE_CAUSE if card.state == "cause" else _MOST_CARDS
        if box is None or (key not in box.cards and len(box.cards) >= room and not card.is_blamed):
            return None
        box.cards.setdefault(key, card).members[member] = card.name
        return box.cards[key]

    def _arrow(self, start: Card | None, end: Card | None, needed: bool) -> None:
        if start and end:
            self.arrows[start, end] = needed or self.arrows.get((start, end), False)

    def _live(self, node: Node) -> Card | None:
        thread, pid = node.thread, node.process.pid
        holds = self._holdings.of(pid, thread.tid)
        if thread.main:
            holds += self._holdings.of(pid, 0)
        name, state = folding.title(self._graph, node), self._state(node)
        card = Card(name, self._doing(node), phrases.own_frame(thread.frames) or node.here, state, holds)
        if node in self._apart:
            key: Hashable = node
        elif self._box_keys[pid] == pid:
            key = state, folding.likeness(node, holds)
        else:  # the box says that it stands for several processes, and each has objects of its own
            key = state, card.doing, card.at, thread.frames, tuple(one.lock for one in holds)
        return self._card(self._box(node.process), key, card, node)

    def _doing(self, node: Node) -> str:
        wait = node.thread.wait
        if wait is None and node.task:
            return f"awaits {node.task.awaits}" if node.task.awaits else "is suspended"
        if wait is None:
            return "is running" if node.thread.activity is Activity.SPINNING else "is in no known wait"
        what = phrases.object_of(wait, self._graph.needed_names(node))
        if wait.pool:
            what = f"{what}, which needs {slot(wait, wait.pool)}" if wait.pool.executor else slot(wait, wait.pool)
        if wait.timed and wait.kind is not WaitKind.SLEEP:
            what += ", with a timeout"
        return f"awaits {what}" if node.task else f"waits for {what}"

    def _state(self, node: Node) -> str:
        if node in self._guilty:
            return "cause"
        thread = node.thread
        is_awake = thread.activity in (Activity.POLLING, Activity.SPINNING) or bool(thread.wait and thread.wait.timed)
        is_held_up = node.loop is not None and node.loop.is_blocked and not node.loop.runs_a_loop
        return "running" if is_awake and not is_held_up and self._graph.evidence.proven else ""

    def _is_blamed(self, party: Party) -> bool:
        return bool(self._guilty) and any(_identity(one) == _identity(party) for one in self._cause.gone)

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
        card = Card(party.name, doing, at, "lost", holds, is_blamed=awaited and self._is_blamed(party))
        return self._card(box, (awaited, card.is_blamed, at, tuple(one.lock for one in holds)), card, member)

    def _gone(self, party: Party, seen_from: Process) -> Card | None:
        if party.fate is Fate.LOST:
            return self._lost(party, seen_from, awaited=True)
        at, holds = phrases.own_frame(party.last_frames), self._holdings.of(party.pid, party.tid)
        name = f"a job on {party.name}" if party.job else party.name
        card = Card(name, party.ending or "ended normally", at, "ended", holds, is_blamed=self._is_blamed(party))
        if party.tid:
            key = party.ending, card.is_blamed, at, tuple(one.lock for one in holds)
            return self._card(self._box(seen_from), key, card, _identity(party))
        box = self._kept("ended", Box(f"Process {party.pid}", "no longer exists", ended=True), party.pid)
        return self._card(box, (party.ending, card.is_blamed), card, party.pid)


def _identity(party: Party) -> Hashable:
    """In the first release's reports all ended tasks have one id, and only their names differ."""
    return party.pid, party.tid, party.name


def _nearest_first(graph: WaitGraph, named: list[Node]) -> dict[Node, None]:
    """The way from the main thread to the cause if that is short, then the cause, and then all that these wait for."""
    chain = graph.chain()
    lead = chain[:_MOST_APART] if set(named) <= set(chain[:_MOST_APART]) else chain[:1]
    return dict.fromkeys([*lead, *graph.chain(named), *chain])


def _likeness(process: Process) -> frozenset[Stack]:
    return frozenset(thread.frames for thread in process.threads)
