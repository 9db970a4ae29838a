"""Read from a schedule's events where its processes have met, and in which order."""

from __future__ import annotations

from collections import Counter
from itertools import groupby
from operator import itemgetter

from ....wire.record import Record
from ...core.operations import SYNC, WHOLE
from ...strategies import profile
from ...strategies.profile import Visits
from .board import Board
from .events import Begins, Changes, Steps

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Iterator

    from .events import Event


class Survey(Record):
    processes: int  # that have taken a seat, beside the first
    sample: list[Visits]  # the sites of the steps that conflict with another process's
    order: int  # It is the same for schedules whose conflicting steps have come in the same order.
    files: frozenset[tuple[int, str]]  # that were written


def _as_done(events: list[Event]) -> Iterator[Steps]:
    """A step is announced before it is done, and others may come in between."""
    announced: dict[str, Steps] = {}
    for event in events:
        if event.actor in announced and not isinstance(event, Changes):
            yield announced.pop(event.actor)
        if isinstance(event, Steps):
            announced[event.actor] = event
    yield from announced.values()


def _by_object(steps: list[Steps]) -> list[list[tuple[Steps, bool]]]:
    """Each with whether it writes. A step on a whole folder counts for each of its entries."""
    parts: dict[int, dict[str, list[tuple[Steps, bool]]]] = {}
    for step in steps:
        for thing, part, _ in step.touches:
            parts.setdefault(thing, {})[part] = []
    for step in steps:
        for thing, part, writes in step.touches:
            for uses in parts[thing].values() if part == WHOLE else [parts[thing][part]]:
                uses.append((step, writes))
    return [uses for of_one in parts.values() for uses in of_one.values()]


def _order_of(uses: list[tuple[Steps, bool]]) -> int:
    """Reads that follow each other may come in any order."""
    runs = [(writes, [(step.actor, step.site) for step, _ in run]) for writes, run in groupby(uses, itemgetter(1))]
    return hash(tuple(tuple(run) if writes else frozenset(run) for writes, run in runs))


def of_the_last_schedule() -> Survey:
    with Board() as board:
        events = board.news()
    steps = list(_as_done(events))
    conflicting: set[tuple[str, int]] = set()
    orders = []
    for uses in _by_object(steps):
        users, writers = {step.actor for step, _ in uses}, {step.actor for step, writes in uses if writes}
        if writers and len(users) > 1:
            order = [(step.actor, step.site) for step, _ in uses if len(writers) > 1 or step.actor not in writers]
            conflicting.update(order, [(step.actor, step.site) for step, writes in uses if writes])
            orders.append(_order_of(uses))
    visits = Counter((one.actor, one.site, one.verb, one.file) for one in steps if (one.actor, one.site) in conflicting)
    sample = [
        Visits(actor, site, times, SYNC, verb, profile.weight(file), "")
        for (actor, site, verb, file), times in visits.items()
    ]
    files = frozenset((thing, part) for one in steps for thing, part, writes in one.touches if writes and part != WHOLE)
    return Survey(sum(isinstance(event, Begins) for event in events), sample, hash(tuple(sorted(orders))), files)
