"""Pick the accesses that a story shows: those to one object, by two threads, on either side of a switch."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..agent.explorer.core.operations import WRITES, conflict
from ..agent.explorer.driver.log import Detail

_MOST_OBJECTS, _MOST_LOST = 2, 3
_PLUMBING = ("/asyncio/", "/concurrent/futures/", "/_weakrefset.py")


class Use(NamedTuple):
    turn: int
    order: int
    verb: str
    key: str
    at: tuple[str, int, str]  # the file, the line and the function
    touches: tuple[tuple[int, str, bool], ...]


def _pairs(own: Iterable[Use], others: Sequence[Use], most: int = _MOST_OBJECTS) -> list[Use]:
    """The first few of `own` that conflict with one of the `others`, each with the first such."""
    by_object: dict[int, list[Use]] = {}
    for use in others:
        for thing in {touch[0] for touch in use.touches}:
            by_object.setdefault(thing, []).append(use)
    found: dict[object, tuple[Use, Use]] = {}
    for use in own:
        for touch in use.touches:
            rival = next((one for one in by_object.get(touch[0], ()) if conflict([touch], one.touches)), None)
            if rival is not None and not all(any(part in one.at[0] for part in _PLUMBING) for one in (use, rival)):
                found.setdefault(touch[:2], (use, rival))
                break
        if len(found) == most:
            break
    return [use for pair in found.values() for use in pair]


def _on_the_same(uses: Iterable[Use], models: Iterable[Use]) -> list[Use]:
    parts = {touch[:2] for use in models for touch in use.touches if touch[0] < 0}
    return [use for use in uses if any(touch[:2] in parts for touch in use.touches)]


def that_matter(told: Sequence[Detail]) -> dict[int, list[Use]]:
    """By the id of their turn, in order, and one for each line and verb."""
    uses = [[Use(at, order, *one) for order, one in enumerate(detail.touched)] for at, detail in enumerate(told)]

    def of(turns: Iterable[int], detail: Detail, *, own: bool) -> list[Use]:
        same = [at for at in turns if told[at].pid == detail.pid and (told[at].turn.actor == detail.turn.actor) == own]
        return [use for at in same for use in uses[at]]

    pauses, chosen = [at for at, detail in enumerate(told) if detail.is_preempted], []
    has_failed = bool(told) and told[-1].turn.ending == "fails"
    if not has_failed and any(told[at].next.verb == "releases" for at in pauses):
        return {}  # a hang behind that lock is told by the waits alone
    for at in pauses:
        detail, later = told[at], range(at + 1, len(told))
        resumed = next((one for one in later if told[one].turn.actor == detail.turn.actor), len(told))
        meanwhile = of(range(at + 1, resumed), detail, own=False)
        earlier, after = of(range(at + 1), detail, own=True)[::-1], of(later, detail, own=True)
        opening = _pairs(earlier, meanwhile, 1)
        closing = _pairs(_on_the_same(after, opening[:1]), meanwhile[::-1], 1)
        # A lost update: it writes what it had looked at before another thread wrote that.
        writes = [use for use in meanwhile if use.verb == WRITES]
        lost = _pairs(_on_the_same([use for use in after if use.verb == WRITES], earlier), writes, _MOST_LOST)
        looks = [look for use in lost[::2] for look in _on_the_same(earlier, [use])[:1]]
        chosen += opening + closing + lost + looks + _pairs(after, meanwhile[::-1], 1)
    for at in reversed(range(len(told))):  # what the last thread to touch anything found, and who had left it so
        last = _pairs(uses[at][::-1], of(range(at), told[at], own=False)[::-1])
        if last or chosen:
            chosen += last[:2] if has_failed and at == len(told) - 1 else last * (not chosen)
            break
    shown: dict[int, dict[object, Use]] = {}
    for use in sorted(set(chosen)):
        shown.setdefault(id(told[use.turn]), {}).setdefault((use.at[:2], use.verb, use.key), use)
    return {turn: list(some.values()) for turn, some in shown.items()}
