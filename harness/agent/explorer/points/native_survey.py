"""Find the instructions of native code at which threads may race."""

from __future__ import annotations

import sys

from ...cpython import entry_points, frame_memory
from ...cpython.preloaded import HAS_THE_GIL, IS_A_WRITE, IS_ATOMIC, LOOK_FROM_HERE, Library
from ...frames import stacks
from .instructions import name_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Dict, FrozenSet, Iterable, Tuple

    from ..core.actors import ThreadActor
    from ..core.operations import Site

    # What a thread does between two steps: the thread, the locks that it holds, and for each other thread how many
    # stretches a start or a join has put before it.
    Stretch = Tuple[ThreadActor, FrozenSet[int], Dict[ThreadActor, int]]
    Use = Tuple[int, int, int, ThreadActor]  # the instruction, its flags, the stretch and the thread
    Racy = Tuple[str, str, bool]  # an instruction, a thread, and whether several threads update that word

_WORD = 8
_MOST_WRITES = 40  # at each end of those to one word, that are compared with its other uses


class Survey:
    """Of one schedule. The C library logs the accesses, and this knows the locks and the starts between them."""

    def __init__(self, library: Library, steps: int) -> None:
        self._library, self._state, self._steps = library, library.survey, steps
        self._stretches: list[Stretch] = []
        self._numbers: dict[ThreadActor, int] = {}
        self._held: dict[ThreadActor, frozenset[int]] = {}
        self._after: dict[ThreadActor, dict[ThreadActor, int]] = {}
        self._operators: dict[int, tuple[type, list[int]]] = {}
        self._taken: dict[ThreadActor, int] = {}
        self._granted = self._state.logged = self._state.steps_left = 0

    def count_steps(self) -> int:
        """So far. It ends the current stretch."""
        if self._stretches:
            actor, taken = self._stretches[-1][0], self._granted - self._state.steps_left
            self._taken[actor] = self._taken.get(actor, 0) + taken
        self._granted = self._state.steps_left = 0
        return sum(self._taken.values())

    def note_a_lock(self, me: ThreadActor, lock: int, *, is_held: bool) -> None:
        held = self._held.get(me, frozenset())
        self._held[me] = held | {lock} if is_held else held - {lock}

    def note_an_order(self, first: ThreadActor, second: ThreadActor) -> None:
        """All that the first has done so far comes before the rest of the second."""
        own, theirs = self._after.get(second, {}), {**self._after.get(first, {}), first: len(self._stretches)}
        self._after[second] = {actor: max(own.get(actor, 0), theirs.get(actor, 0)) for actor in {*own, *theirs}}

    def go_on(self, me: ThreadActor, entries: Iterable[int]) -> None:
        """`me` is about to go on, and to run native code from one of these addresses."""
        state, stretch = self._state, (me, self._held.get(me, frozenset()), self._after.get(me, {}))
        left = self._steps - self.count_steps()
        self._granted = state.steps_left = min(left, self._steps // 2 - self._taken.get(me, 0))  # It takes two to race.
        state.thread, state.stretch = self._numbers.setdefault(me, len(self._numbers)), len(self._stretches)
        self._stretches.append(stretch)
        for address in entries if state.steps_left > 0 else ():
            if self._library.is_in_an_extension(address):
                self._library.set_trap(address, LOOK_FROM_HERE)

    def entries_at(self, site: Site) -> list[int]:
        """For the instruction of Python's at which this thread stands."""
        if site.action is None or not site.action.operands or not frame_memory.FIRST_VARIABLE:
            return []
        frame = next(frame for frame in stacks.walk(sys._getframe(), 12) if not stacks.is_ours(frame.f_code))
        values = frame_memory.operands(frame, site.action.top, site.action.operands)
        return [address for value in values for address in (*entry_points.of_value(value), *self._of_class(value))]

    def _of_class(self, value: object) -> list[int]:
        kind = value if issubclass(type(value), type) else type(value)
        if id(kind) not in self._operators:
            addresses = entry_points.of_operators(kind)  # type: ignore[arg-type]
            self._operators[id(kind)] = kind, list(filter(self._library.is_in_an_extension, addresses))  # type: ignore[assignment]
        return self._operators[id(kind)][1]

    def racy(self) -> list[Racy]:
        """The instructions at which a thread uses a word that another writes, with nothing to keep the two apart."""
        self.count_steps()
        uses: dict[int, dict[object, Use]] = {}
        for place, address, stretch, flags in self._library.accesses():
            actor, held, after = self._stretches[stretch]
            use = place, flags, stretch, actor
            uses.setdefault(address // _WORD, {}).setdefault((place, actor, held, id(after), flags), use)
        found: dict[tuple[int, str], bool] = {}
        for of_a_word in (list(some.values()) for some in uses.values()):
            if any(use[3] is not of_a_word[0][3] for use in of_a_word):
                racing = self._racing(of_a_word)
                is_updated = len(_updaters(of_a_word) & {use[3] for use in racing}) > 1
                for place, _, _, actor in racing:
                    found[place, actor.name] = is_updated or found.get((place, actor.name), False)
        names = {place: name_of(self._library, place) for place, _ in found if self._library.is_in_an_extension(place)}
        return [(names[place], actor, is_updated) for (place, actor), is_updated in found.items() if place in names]

    def _racing(self, uses: list[Use]) -> list[Use]:
        writes = [use for use in uses if use[1] & IS_A_WRITE]
        writes = writes[:_MOST_WRITES] + writes[_MOST_WRITES:][-_MOST_WRITES:]
        return [use for write in writes for other in uses if self._may_overlap(write, other) for use in (write, other)]

    def _may_overlap(self, one: Use, other: Use) -> bool:
        earlier, later = sorted((one[2], other[2]))
        (first, held, _), (second, other_held, after) = self._stretches[earlier], self._stretches[later]
        if one[1] & other[1] & HAS_THE_GIL or held & other_held:
            return False
        return first is not second and after.get(first, 0) <= earlier


def _updaters(uses: list[Use]) -> set[ThreadActor]:
    """Those that read a word before they write it. Memory that is handed over or used again has at most one."""
    first = {actor: flags for _, flags, _, actor in reversed(uses)}
    return {
        actor
        for _, flags, _, actor in uses
        if flags & IS_A_WRITE and not flags & IS_ATOMIC and not first[actor] & IS_A_WRITE
    }
