"""Watch a test run twice in a row, and note its writes to objects that both runs can reach."""

from __future__ import annotations

import gc
import sys
from _thread import get_ident

from ....cpython.frame_memory import Missing
from ....frames import stacks
from ...core.actors import Actor, ThreadActor
from ...core.operations import Site
from ...core.scheduler import controlled
from ...points.scope import Scope
from ..guide import Guide
from . import targets, writes
from .authors import LIBRARY, Authors
from .callers import Callers, stack_of
from .files import Files
from .heap import Heap, young_objects
from .twins import Run
from .undoing import Undoing
from .writes import Seen, Surveyed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Container, Sequence

    from .callers import Stack

_IN_FULL, _STRIDE = 200, 16  # Of the visits to one site after so many, only some are looked at.
_MOST_YOUNG = 3  # objects for each site that the first run has made, and that may turn out to outlive it
_CONSTANTS = (int, float, str, bytes, bool, type(None))


class _Young:
    """A write to an object that the first run has made."""

    def __init__(self, site: Site, visit: int, target: Any, stack: Stack) -> None:
        self.site, self.visit, self.stack = site, visit, stack
        self.owner, self.part = target[0], target[1:]  # The owner is held, so that no id is used again.


class Survey(Guide):
    focus: frozenset[str] = frozenset()  # A run keeps its turn for as long as it can.

    def __init__(self, scope: Scope, authors: Authors, heap: Heap, files: Files, settled: Container[object]) -> None:
        self._settled = settled
        files.begin_a_test()
        self._scope, self._authors, self._heap, self._files = scope, authors, heap, files
        scope.wants = targets.may_write
        self._undoing = Undoing(heap)
        self.was_skipped = False
        self._runs_begun = 0
        self._visits: dict[str, int] = {}  # in this run, by place
        self._shared: set[int] = set()  # the ids of the young objects that both runs can reach
        self._of_the_test: set[int] = set()  # the ids of its parameters, and of the lists and the like that it holds
        self._seen: list[list[Seen]] = []  # by run
        self._to_the_young: dict[str, dict[int, _Young]] = {}  # by place and object
        self._unsettled: Seen | None = None
        self._set_by_fixtures: list[Any] = []  # the targets of their own writes
        self._in_fixtures = ""  # something shared that the library changes in one, in words
        self._kept: list[object] = []  # so that no id is used again
        self._surveyed: Surveyed | None = None

    def needs_a_run(self, runs: Sequence[Run]) -> bool:
        """Both have their fixtures, and no thread is at work. The first run often shows all that there is to know."""
        self._settle()
        made = self._let_go_of_the_young()
        young = young_objects()  # This comes first, or a new object could take the id of one that has just died.
        survivors = {id(value): value for value in young}
        heap, (first, second) = self._heap, [run.belongings() for run in runs]
        private = heap.young_data_in(first) ^ heap.young_data_in(second)
        for owner, write in made:
            if owner in survivors and owner not in private:
                self._note_a_survivor(survivors[owner], write)
        if self._runs_begun and not self._files.are_used:
            self._surveyed = writes.without_a_second_run(self._seen[0], self._settled)
            if self._surveyed is not None:
                return False
        self._kept.append(young)
        self._of_the_test = self._data_of(runs[0])
        self._shared |= (survivors.keys() | (self._of_the_test & self._data_of(runs[1]))) - private
        self._runs_begun, self._visits = self._runs_begun + 1, {}
        self._seen.append([])
        self._files.begin_a_run()
        return True

    def _data_of(self, run: Run) -> set[int]:
        """What a fixture has put in the place of something else is the test's, whatever its class."""
        heap, patches = self._heap, [targets.value_at(*target) for target in self._set_by_fixtures]
        held = [*run.fixtures(), *heap.variables_of(run.item.module, run.item.cls)]
        return heap.all_data_in(run.parameters()) | heap.young_data_in(patches) | heap.plain_data_in(held)

    def _let_go_of_the_young(self) -> list[tuple[int, _Young]]:
        """Of the objects that the first run has made, to see which of them somebody else holds on to."""
        for seen in self._seen[0] if self._seen else ():
            if seen.value is not Missing and (seen.callers.is_own or seen.callers.is_a_setting):
                seen.brings = self._heap.young_data_in([seen.value])
        made = [entry for by_object in self._to_the_young.values() for entry in by_object.items()]
        for _, write in made:
            write.owner = None
        self._to_the_young.clear()
        if made:
            gc.collect()
        return made

    def _note_a_survivor(self, owner: object, write: _Young) -> None:
        callers = Callers(write.stack, self._authors)
        if targets.is_written_here(write.site, owner) and not callers.is_pythons_business:
            self._seen[0].append(Seen(write.site, write.visit, (owner, *write.part), callers, is_to_the_young=True))

    def choose(self, candidates: list[Actor], current: Actor | None) -> Actor:
        return current or next((actor for actor in candidates if not actor.in_timed_wait), candidates[0])

    def look(self, me: ThreadActor, site: Site | None, subject: int) -> None:
        if site is None or (site.action is None and site.verb != "acquires"):
            return
        if self._unsettled is not None:
            self._settle()
        place = site.place
        visit = self._visits[place] = self._visits.get(place, 0) + 1
        if visit > _IN_FULL and visit % _STRIDE:
            return
        frame = sys._getframe(3)
        while stacks.is_ours(frame.f_code) and frame.f_back:
            frame = frame.f_back
        if site.action is None:
            return self._note_a_lock(frame, site, visit, subject)
        target = targets.find(frame, site)
        if target is None:
            return
        if id(target[0]) in self._heap.old or id(target[0]) in self._shared:
            self._note(frame, site, visit, target)
        elif self._runs_begun == 1 and not site.function.endswith(":__init__"):
            by_object = self._to_the_young.setdefault(place, {})
            if len(by_object) < _MOST_YOUNG and id(target[0]) not in by_object:
                by_object[id(target[0])] = _Young(site, visit, target, stack_of(frame))

    def _note_a_lock(self, frame: FrameType, site: Site, visit: int, lock: int) -> None:
        """A pause behind it may show a deadlock, or a call that refuses to wait."""
        is_shared = lock in self._heap.old or lock in self._shared
        if self._runs_begun and is_shared and self._authors.of(frame.f_code.co_filename) == LIBRARY:
            callers = Callers(stack_of(frame), self._authors)
            if not (callers.is_own or callers.is_pythons_business):
                self._seen[-1].append(Seen(site, visit, (None, "", False), callers))

    def _note(self, frame: FrameType, site: Site, visit: int, target: Any) -> None:
        if not targets.is_written_here(site, target[0]):
            return
        self._undoing.before_a_write(*target)
        callers = Callers(stack_of(frame), self._authors)
        if callers.is_pythons_business:
            return
        seen = Seen(site, visit, target, callers)
        seen.is_to_test_data = seen.owner_id in self._of_the_test or seen.owner_id in self._heap.of_tests
        if self._runs_begun:
            self._unsettled = seen
            self._seen[-1].append(seen)
        elif callers.is_own or callers.is_a_setting:
            self._set_by_fixtures.append(target)
        elif not seen.is_to_test_data:
            self._in_fixtures = self._in_fixtures or seen.in_words()

    def _settle(self) -> None:
        """The last write has happened by now. What it has stored is shared too."""
        seen, self._unsettled = self._unsettled, None
        if seen is not None:
            seen.value = value = targets.value_at(*seen.target)
            if type(value) in _CONSTANTS:
                seen.fingerprint = hash((type(value).__name__, repr(value) if value is None else value)) or 1
            elif value is not Missing:
                self._shared.add(id(value))

    def after_both_runs(self) -> None:
        """Before the teardown."""
        self._settle()
        if self._surveyed is None:
            surveyed = writes.sum_up(self._seen[0], self._seen[1], self._scope.used, self._authors)
            self._surveyed = surveyed._replace(outside=self._files.in_common())
        thinning = controlled[get_ident()].scheduler.thinning
        self._surveyed = self._surveyed._replace(has_coasted=thinning is not None and thinning.has_coasted)

    def undo(self) -> bool:
        """After the teardown. Return whether this process can survey another test."""
        if self._surveyed is not None and self._undoing.undo():
            self._surveyed = self._surveyed._replace(is_undone=True)
        self._seen, self._kept, self._set_by_fixtures = [], [], []
        return self.findings().is_undone

    def findings(self) -> Surveyed:
        if self._surveyed is None:
            return Surveyed(self._runs_begun, was_skipped=self.was_skipped, outside=self._files.refused)
        return self._surveyed._replace(in_fixtures=self._in_fixtures)
