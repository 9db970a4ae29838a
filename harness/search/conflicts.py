"""Pick the accesses that a story shows: those to one object, by two threads, on either side of a switch."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from ..agent.explorer.core.operations import ATOMIC, DOES_ANYTHING, MEMORY, PIPE, SOCKET, SYNC, WRITES, conflict
from ..agent.explorer.core.schedule import OPEN, PROCESS, process_of
from ..agent.explorer.driver.log import Detail
from ..inspection.gathering import frames
from ..inspection.native import symbols
from ..model.evidence import Frame
from ..model.libraries import telling_frames

_MOST_OBJECTS, _MOST_LOST, _NEAR = 2, 3, 8
_PLUMBING = ("/asyncio/", "/concurrent/futures/", "/_weakrefset.py", "/multiprocessing/")

Sites = tuple[tuple[str, int, str], ...]
Touches = tuple[tuple[int, str, bool], ...]


class Use(NamedTuple):
    turn: int
    order: int
    verb: str
    key: str
    at: Frame | None
    touches: Touches


def _use(turn: int, order: int, verb: str, key: str, sites: Sites, touches: Touches, variable: tuple[str, int]) -> Use:
    if key == MEMORY and variable[0]:
        key = symbols.symbol_at(*variable).partition("+")[0] or key
    return Use(turn, order, verb, key, _where(sites), touches)


@lru_cache(maxsize=4096)
def _where(sites: Sites) -> Frame | None:
    """None for what a runtime does by itself."""
    return next(iter(telling_frames(frames.stack(sites))), None)


def _is_plumbing(use: Use) -> bool:
    return use.at is not None and any(part in use.at.file for part in _PLUMBING)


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
            if rival is not None and not (_is_plumbing(use) and _is_plumbing(rival)):
                found.setdefault(touch[:2], (use, rival))
                break
        if len(found) == most:
            break
    return [use for pair in found.values() for use in pair]


def _on_the_same(uses: Iterable[Use], models: Iterable[Use]) -> list[Use]:
    parts = {touch[:2] for use in models for touch in use.touches if touch[0] < 0}
    return [use for use in uses if any(touch[:2] in parts for touch in use.touches)]


def _lost_updates(earlier: list[Use], meanwhile: list[Use], after: list[Use]) -> list[Use]:
    """A thread writes what it had looked at before another thread wrote that. This gives the look and both writes."""
    own_writes = _on_the_same([use for use in after if use.verb == WRITES], earlier)
    lost = _pairs(own_writes, [use for use in meanwhile if use.verb == WRITES], _MOST_LOST)
    return lost + [look for use in lost[::2] for look in _on_the_same(earlier, [use])[:1]]


def _without_the_means(*groups: list[Use]) -> list[list[Use]]:
    """A conflict on a file says more than one on a pipe, and that more than the locks around it."""
    for means in ((SYNC, PIPE, SOCKET), (SYNC,)):
        own, *rest = kept = [[use for use in uses if use.key not in means] for uses in groups]
        if _pairs([use for uses in rest for use in uses], own, 1):
            return kept
    return list(groups)


def _distinct(uses: Iterable[Use], things: Container[object]) -> list[Use]:
    firsts: dict[object, Use] = {}
    for use in uses:
        if use.touches and use.touches[0][:2] in things:
            firsts.setdefault((use.turn, use.verb, use.key, use.at), use)
    return list(firsts.values())


def _between_processes(earlier: list[Use], meanwhile: list[Use], after: list[Use]) -> list[Use]:
    """Their steps are few, so all those are shown that are on the thing in question and near the pause."""
    signals = [use for use in meanwhile if DOES_ANYTHING in use.touches]
    meanwhile, earlier, after = _without_the_means(meanwhile, earlier, after)
    things = {use.touches[0][:2] for own in (earlier[:_NEAR], after[:_NEAR]) for use in _pairs(own, meanwhile, 1)}
    near = [*_distinct(earlier, things)[:2], *_distinct(meanwhile, things)[:4], *_distinct(after, things)[:2]]
    return [*near, *_pairs(after, meanwhile[::-1], 1), *signals[:1]]


class _Turns:
    def __init__(self, told: Sequence[Detail]) -> None:
        self._told = told
        self._uses = [[_use(at, order, *use) for order, use in enumerate(one.touched)] for at, one in enumerate(told)]

    def _uses_in(self, turns: Iterable[int], detail: Detail, *, own: bool) -> list[Use]:
        """Those of the actor of `detail`, or else those of its rivals: its process's threads, or other processes."""
        group = process_of(detail.turn.actor)
        in_group = [at for at in turns if process_of(self._told[at].turn.actor) == group]
        chosen = [at for at in in_group if (self._told[at].turn.actor == detail.turn.actor) == own]
        return [use for at in chosen for use in self._uses[at] if use.at is not None]

    def around_the_pause(self, at: int) -> list[Use]:
        told, detail = self._told, self._told[at]
        later = range(at + 1, len(told))
        resumed = next((one for one in later if told[one].turn.actor == detail.turn.actor), len(told))
        meanwhile = self._uses_in(range(at + 1, resumed), detail, own=False)
        earlier, after = self._uses_in(range(at + 1), detail, own=True)[::-1], self._uses_in(later, detail, own=True)
        if process_of(detail.turn.actor) == PROCESS:
            return _between_processes(earlier, meanwhile, after)
        if plain := [use for use in earlier if use.key not in (SYNC, ATOMIC)]:  # It says more than the lock around it.
            earlier = plain if _pairs(plain, meanwhile, 1) else earlier
        opening = _pairs(earlier, meanwhile, 1)
        closing = _pairs(_on_the_same(after, opening[:1]), meanwhile[::-1], 1)
        return opening + closing + _lost_updates(earlier, meanwhile, after) + _pairs(after, meanwhile[::-1], 1)

    def found_in(self, at: int) -> list[Use]:
        """What the thread of this turn has found, and who had left it so."""
        return _pairs(self._uses[at][::-1], self._uses_in(range(at), self._told[at], own=False)[::-1])

    def contested_last(self) -> list[Use]:
        """The last steps of processes on the last file, or the like, that two of them have used."""
        turns = [at for at, one in enumerate(self._told) if process_of(one.turn.actor) == PROCESS]
        uses = [use for at in turns for use in self._uses[at] if use.at and use.key not in (SYNC, PIPE, SOCKET)]
        for at in reversed(turns):
            rivals = [use for use in uses if self._told[use.turn].turn.actor != self._told[at].turn.actor]
            if found := _pairs([use for use in reversed(uses) if use.turn == at], rivals, 1):
                return _distinct(reversed(uses), {found[0].touches[0][:2]})[:_NEAR]
        return []

    def found_last(self, *, has_failed: bool) -> list[Use]:
        """In the last turn that has found anything."""
        for at in reversed(range(len(self._told))):
            if found := self.found_in(at):
                return found[:2] if has_failed and at == len(self._told) - 1 else found
        return []


def that_matter(told: Sequence[Detail]) -> dict[int, list[Use]]:
    """By the id of their turn, in order, and one for each line and verb."""
    pauses = [at for at, detail in enumerate(told) if detail.is_preempted]
    has_failed = bool(told) and told[-1].turn.ending == "fails"
    if not has_failed and any(told[at].next.verb == "releases" for at in pauses):
        return {}  # A hang behind that lock is told by the waits alone.
    turns = _Turns(told)
    chosen = [use for at in pauses for use in turns.around_the_pause(at)]
    if not chosen:
        chosen = turns.contested_last() or turns.found_last(has_failed=has_failed)
    elif has_failed:
        # What the failed thread's process has done is told just before its failure.
        last = [len(told) - 1, *([len(told) - 2] if len(told) > 1 and told[-2].turn.ending == OPEN else [])]
        chosen += [use for at in last for use in turns.found_in(at)[:2] if at == last[0] or use.key != SYNC]
    return _by_turn(told, chosen)


def _by_turn(told: Sequence[Detail], uses: list[Use]) -> dict[int, list[Use]]:
    shown: dict[int, dict[object, Use]] = {}
    for use in sorted(set(uses), key=lambda use: use[:2]):
        shown.setdefault(id(told[use.turn]), {}).setdefault((use.at, use.verb, use.key), use)
    return {turn: list(some.values()) for turn, some in shown.items()}
