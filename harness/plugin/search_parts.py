"""Under xdist: divide a search among several items, and put their results together again."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import pytest

from ..comparison.verdicts import shows
from ..kit.outcome import Outcome
from ..model.results import Exploration, Result

_SMALLEST = 50  # schedules; fewer do not pay for starting a process, and leave the strategies no time to learn
_PART = pytest.StashKey["Part"]()


class Part(NamedTuple):
    whole: str  # the node id of the search
    budget: int
    lanes: range = range(1)


def of(item: pytest.Item) -> Part | None:
    return item.stash.get(_PART, None)


def divide(item: pytest.Item, budget: int, *, divisible: bool = True) -> list[pytest.Item]:
    """The item keeps the first part. Return new items for the others.

    They are made after selection, so that a node id, -k and --lf mean the whole search with any number of workers.
    """
    workers = getattr(item.config, "workerinput", {}).get("workercount", 1) if divisible else 1
    count = max(min(workers, budget // _SMALLEST), 1)
    items = [item, *(_copy(item, f"seeds{lane + 1}") for lane in range(1, count))]
    for lane, one in enumerate(items):
        one.stash[_PART] = Part(item.nodeid, len(range(lane, budget, count)), range(lane, lane + 1))
    return items[1:]


def _copy(item: pytest.Item, suffix: str) -> pytest.Item:
    name = f"{item.name[:-1]}-{suffix}]" if item.name.endswith("]") else f"{item.name}[{suffix}]"
    before, _, group = item.nodeid.rpartition(item.name)  # --dist loadgroup appends @GROUP
    another = copy.copy(item)
    pytest.Item.__init__(another, name, item.parent, path=item.path, nodeid=before + name + group)
    another.own_markers, another.keywords = list(item.own_markers), item.keywords
    return another


def worst(results: Sequence[Result]) -> Result:
    """A run that passed says more than one that skipped."""
    return min(results, key=lambda result: (result.outcome is Outcome.SKIPPED, list(Outcome).index(result.outcome)))


def merge(results: Sequence[Result], symptom: Outcome | None = None) -> Result:
    """The parts are one search. As separate runs, a finding in only one of them would look like a rare event."""
    chosen = worst(results)
    if chosen.outcome is not Outcome.ERROR:
        chosen = next((result for result in results if symptom and shows(result, symptom)), chosen)
    searches = [result.exploration for result in results if result.exploration]
    if chosen.outcome is not Outcome.PASSED or len(searches) < 2:
        return chosen
    disclosures = tuple(dict.fromkeys(line for search in searches for line in search.disclosures))
    seconds = max(result.seconds for result in results)
    return replace(chosen, seconds=seconds, exploration=replace(_extent(searches), disclosures=disclosures))


def _extent(searches: Sequence[Exploration]) -> Exploration:
    """How far the parts have gone together. What any of them left untried withdraws the claims of all."""
    from ..search import wording

    untried = tuple(sorted({gap for search in searches for gap in search.untried}))
    count, bound = sum(search.schedules for search in searches), None
    if not untried:
        if whole := next((search for search in searches if search.exhausted), None):
            return whole
        bound = max((search.bound for search in searches if search.bound is not None), default=None)
    summary, is_late = wording.spent(count, bound), any(search.out_of_time for search in searches)
    if is_late:
        summary = f"{wording.spent(count, bound, untried)} {wording.PARTS_OUT_OF_TIME}"
    return Exploration(count, False, bound, searches[0].seed, summary, untried=untried, out_of_time=is_late)
