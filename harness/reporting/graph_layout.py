"""Give coordinates to the picture of a wait-for graph.

Processes are columns. An arrow to the next card goes straight; any other runs in a lane of its own beside the boxes,
or above them, so none crosses a card. Text is monospaced, so its width is known without a font.
"""

from __future__ import annotations

import textwrap
from dataclasses import dataclass
from itertools import pairwise

from rich.cells import cell_len, chop_cells, set_cell_size

from ..diagnosis import phrases
from ..model.evidence import Frame
from ..model.results import Result
from .graph_cards import Box, Card, Cards
from .plain import one_line, shortened

_COLUMNS, _CARD_WIDTH, _LINE = 38, 302, 17  # characters in a line; pixels
_PADDING, _HEADER, _BETWEEN_CARDS, _LANE = 14, 54, 30, 12
_BOX_WIDTH = _CARD_WIDTH + 2 * _PADDING
_FIRST_LANE = _LANE + _LANE // 2  # from the edge of a box
_MOST_ARROWS, _MOST_HELD, _LONGEST_NAME = 60, 12, 60
_TAGS = {"cause": "◆ CAUSE", "lost": "✕ LOST IN FORK", "ended": "✕ ENDED", "running": "RUNS ON"}
_Point = tuple[int, int]


@dataclass(frozen=True)
class Shape:
    x: int
    y: int
    width: int
    height: int
    state: str
    title: str
    lines: tuple[tuple[str, str], ...]  # each with its style
    tag: str = ""
    in_full: str = ""
    is_blamed: bool = False


@dataclass(frozen=True)
class Arrow:
    path: str
    needed: bool
    in_words: str


@dataclass(frozen=True)
class Picture:
    width: int
    height: int
    boxes: tuple[Shape, ...]
    cards: tuple[Shape, ...]
    arrows: tuple[Arrow, ...]
    threads_left_out: int
    arrows_left_out: int


def _clipped(text: str, columns: int = _COLUMNS) -> str:
    text = one_line(text[: 4 * columns])
    return text if cell_len(text) <= columns else set_cell_size(text, columns - 1) + "…"


def _place(frame: Frame, columns: int = _COLUMNS) -> str:
    """A long one loses its start, and keeps its line."""
    where = one_line(phrases.where(frame))
    return _clipped(where if len(where) <= columns else f"…{where[1 - columns :]}", columns)


def _wrapped(text: str) -> list[str]:
    """A text that three lines cannot hold is cut at its end."""
    lines = [part for line in textwrap.wrap(one_line(text[:300]), _COLUMNS) for part in chop_cells(line, _COLUMNS)]
    return lines if len(lines) <= 3 else [*lines[:2], _clipped(" ".join(lines[2:]))]


def _holding(what: str, taken_at: Frame | None, here: Frame | None) -> list[str]:
    if taken_at is None:
        return _wrapped(what)
    since = f"since line {taken_at.line}" if here and here.file == taken_at.file else f"since {_place(taken_at, 32)}"
    return _wrapped(f"{what} {since}") if cell_len(f"{what} {since}") <= _COLUMNS else [*_wrapped(what), since]


def _heading(card: Card, name: str) -> tuple[str, str, list[tuple[str, str]]]:
    """The title, the tag beside it, and the lines below, which take what the first one has no room for."""
    tag = _TAGS["cause"] if card.is_blamed else _TAGS.get(card.state, "")
    room = _COLUMNS - len(tag) - 1
    title = chop_cells(name, room)[0] if name else ""
    if title != name and " " in title:
        title = title.rpartition(" ")[0]
    lines = [("name", line) for line in _wrapped(name[len(title) :].lstrip())]
    if card.is_blamed:
        lines.append(("fate", _TAGS[card.state]))
    return title, tag, lines


def _others(card: Card) -> str:
    """The further threads or tasks that the card stands for."""
    others = [*card.members.values()][1:]
    named = one_line(f"like it: {', '.join(others[:4])}")
    if not card.unnamed and len(others) <= 4 and cell_len(named) <= _COLUMNS and card.name not in others:
        return named
    return f"and {len(others) + card.unnamed:,} more like it"


def _card(card: Card, name: str, x: int, y: int) -> Shape:
    title, tag, lines = _heading(card, name)
    lines += [("", line) for line in _wrapped(card.doing)]
    if card.at:
        lines.append(("faint", _place(card.at)))
    verb = "held" if card.state in ("lost", "ended") else "holds"
    for held in card.holds[:_MOST_HELD]:
        lines += [("holds", line) for line in _holding(f"{verb} {held.lock}", held.taken_at, card.at)]
    if len(card.holds) > _MOST_HELD:
        lines.append(("holds", f"and {len(card.holds) - _MOST_HELD:,} more locks"))
    if len(card.members) > 1 or card.unnamed:
        lines.append(("faint", _others(card)))
    held_in_full = "".join(f"; {verb} {held.in_words()}" for held in card.holds[:_MOST_HELD])
    in_full = f"{card.name} {card.doing}"[:300] + held_in_full[:1000]
    height = 33 + _LINE * len(lines)
    return Shape(x, y, _CARD_WIDTH, height, card.state, title, tuple(lines), tag, in_full, card.is_blamed)


def _column(box: Box, x: int, y: int) -> tuple[Shape, dict[Card, Shape]]:
    cards, bottom = {}, y + _HEADER
    names = shortened((one_line(card.name) for card in box.cards.values()), _LONGEST_NAME)
    for card in box.cards.values():
        cards[card] = shape = _card(card, names[one_line(card.name)], x + _PADDING, bottom)
        bottom += shape.height + _BETWEEN_CARDS
    title = f"{box.title} and {len(box.pids) - 1:,} like it" if len(box.pids) > 1 else box.title
    height = bottom - _BETWEEN_CARDS + _PADDING - y
    note = (("faint", _clipped(box.note, _COLUMNS + 2)),)
    return Shape(x, y, _BOX_WIDTH, height, "ended" if box.ended else "", title, note, in_full=box.note), cards


def _gaps(start: _Point, end: _Point) -> list[int]:
    """The gaps that an arrow between these columns and rows runs in. Gap N is to the right of column N."""
    if start[0] == end[0]:
        return [] if abs(start[1] - end[1]) == 1 else [start[0]]
    gaps = (start[0], end[0] - 1) if start[0] < end[0] else (start[0] - 1, end[0])
    return list(dict.fromkeys(gaps))


def _straight(start: Shape, end: Shape, both_ways: bool) -> list[_Point]:
    offset = 30 if both_ways else 0
    middle = start.x + start.width // 2
    if start.y < end.y:
        return [(middle - offset, start.y + start.height), (middle - offset, end.y)]
    return [(middle + offset, start.y), (middle + offset, end.y + end.height)]


def _side(shape: Shape, lane: int) -> int:
    return shape.x + shape.width if lane > shape.x else shape.x


def _around(start: Shape, end: Shape, lanes: list[int], above: int) -> list[_Point]:
    """Arrows leave a card above those that arrive, so that the two never share a line."""
    first = _side(start, lanes[0]), start.y + 12
    last = _side(end, lanes[-1]), end.y + 34
    if len(lanes) == 1 and start.x != end.x and start.y == end.y:
        y = start.y + (23 if start.x < end.x else 44)
        return [(first[0], y), (last[0], y)]
    over = [(lane, above) for lane in lanes] if len(lanes) > 1 else []
    return [first, (lanes[0], first[1]), *over, (lanes[-1], last[1]), last]


class _Lanes:
    """Where each arrow runs, and the room that this takes between the boxes and above them."""

    def __init__(self, boxes: list[Box], arrows: list[tuple[Card, Card]]) -> None:
        places = {card: (x, y) for x, box in enumerate(boxes) for y, card in enumerate(box.cards.values())}
        self._gaps = {(start, end): _gaps(places[start], places[end]) for start, end in arrows}
        self._in_gap = [[ends for ends in arrows if gap in self._gaps[ends]] for gap in range(len(boxes))]
        self._overhead = [ends for ends in arrows if len(self._gaps[ends]) > 1]
        self.top = 2 + _LANE * len(self._overhead)
        self.lefts = [2]
        for lanes in self._in_gap:
            self.lefts.append(self.lefts[-1] + _BOX_WIDTH + _LANE * (len(lanes) + 2))
        self.width = self.lefts.pop() - (0 if self._in_gap[-1] else 2 * _LANE - 2)

    def path(self, start: Card, end: Card, shapes: dict[Card, Shape]) -> str:
        ends, gaps = (start, end), self._gaps[start, end]
        if gaps:
            xs = [self.lefts[gap] + _BOX_WIDTH + _LANE * self._in_gap[gap].index(ends) + _FIRST_LANE for gap in gaps]
            above = 2 + _LANE * self._overhead.index(ends) if len(gaps) > 1 else 0
            points = _around(shapes[start], shapes[end], xs, above)
        else:
            points = _straight(shapes[start], shapes[end], (end, start) in self._gaps)
        return "M{} {}".format(*points[0]) + "".join("L{} {}".format(*b) for a, b in pairwise(points) if a != b)


def draw(result: Result) -> Picture:
    chosen = Cards(result)
    boxes, drawn = list(chosen.boxes.values()), list(chosen.arrows)[:_MOST_ARROWS]
    lanes = _Lanes(boxes, drawn)
    columns = [_column(box, x, lanes.top) for box, x in zip(boxes, lanes.lefts, strict=True)]
    shapes = {card: shape for _, cards in columns for card, shape in cards.items()}
    arrows = []
    for start, end in drawn:
        needed = chosen.arrows[start, end]
        words = f"{start.name[:80]} {'waits for' if needed else 'could be woken by'} {end.name[:80]}"
        arrows.append(Arrow(lanes.path(start, end, shapes), needed, words))
    frames = tuple(frame for frame, _ in columns)
    height = max(frame.y + frame.height for frame in frames) + 2
    hidden = len(chosen.arrows) - len(drawn)
    return Picture(lanes.width, height, frames, tuple(shapes.values()), tuple(arrows), chosen.left_out, hidden)
