"""Watch a test run twice in a row, and note its writes to objects that both runs can reach."""

from __future__ import annotations

import gc
import sys

from ....cpython.frame_memory import Missing
from ....frames import stacks
from ...core.actors import Actor, ThreadActor
from ...core.operations import Site
from ...points.scope import Scope
from ..guide import Guide
from . import targets, writes
from .authors import Authors
from .callers import Callers
from .files import Files
from .heap import Heap, with_their_dictionaries, young_objects
from .twins import Run
from .undoing import Undoing
from .writes import Seen, Surveyed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Sequence

_IN_FULL, _STRIDE = 200, 16  # Of the visits to one site after so many, only some are looked at.
_MOST_YOUNG = 3  # objects for each site that the first run has made, and that may turn out to outlive it
_CONSTANTS = (int, float, str, bytes, bool, type(None))


class Survey(Guide):
    def __init__(self, scope: Scope, authors: Authors, heap: Heap, files: Files) -> None:
        self._scope, self._authors, self._heap, self._files = scope, authors, heap, files
        scope.wants = targets.may_write
        self._undoing = Undoing(heap)
        self.was_skipped = False
        self._runs_begun = 0
        self._visits: dict[str, int] = {}  # in this run, by place
        self._shared: set[int] = set()  # the ids of the young objects that both runs can reach
        self._of_the_test: set[int] = set()  # the ids of its parameters, and of the lists and the like that it holds
        self._seen: list[list[Seen]] = []  # by run
        self._to_the_young: dict[str, dict[int, Seen]] = {}  # by place and object
        self._unsettled: Seen | None = None
        self._kept: list[object] = []  # so that no id is used again
        self._candidates: list[Seen] = []  # the first run's writes to young objects
        self._surveyed: Surveyed | None = None

    def before_a_run(self, runs: Sequence[Run]) -> None:
        """Both have their fixtures, and no thread is at work."""
        self._settle()
        if self._runs_begun:
            self._weigh_the_first_run()
        young = young_objects()  # This comes first, or a new object could take the id of one that has just died.
        survivors = set(map(id, young))
        young = with_their_dictionaries(young)
        heap, (first, second) = self._heap, [run.belongings() for run in runs]
        private = heap.young_data_in(first) ^ heap.young_data_in(second)
        self._shared |= set(map(id, young)) - private
        self._kept.append(young)
        self._of_the_test = heap.all_data_in(runs[0].parameters()) | heap.plain_data_in(runs[0].fixtures())
        if self._runs_begun:
            self._seen[0] += [
                one for one in self._candidates if one.owner_id in survivors and one.owner_id not in private
            ]
        self._runs_begun, self._visits = self._runs_begun + 1, {}
        self._seen.append([])
        self._files.begin_a_run()

    def _weigh_the_first_run(self) -> None:
        """Let go of the objects that it made, to see which of them somebody else holds on to."""
        for seen in self._seen[0]:
            if seen.value is not Missing and (seen.callers.is_own or seen.callers.is_a_setting):
                seen.brings = self._heap.young_data_in([seen.value])
        self._candidates = [seen for by_object in self._to_the_young.values() for seen in by_object.values()]
        for seen in self._candidates:
            seen.let_go()
        self._to_the_young.clear()
        gc.collect()

    def choose(self, candidates: list[Actor], current: Actor | None) -> Actor:
        return current or next((actor for actor in candidates if not actor.in_timed_wait), candidates[0])

    def look(self, me: ThreadActor, site: Site | None, subject: int) -> None:
        if site is None or site.action is None:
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
        target = targets.find(frame, site)
        if target is None:
            return
        owner = id(target[0])
        if owner in self._heap.old or owner in self._shared:
            self._undoing.before_a_write(*target)
            if self._runs_begun:  # A fixture's write is only taken back.
                self._note(frame, site, visit, target)
        elif self._runs_begun == 1 and not site.function.endswith(":__init__"):
            self._note_for_later(frame, site, visit, target)

    def _note(self, frame: FrameType, site: Site, visit: int, target: Any) -> None:
        seen = Seen(site, visit, target, Callers(frame, self._authors))
        if not seen.callers.is_importing:
            seen.is_to_test_data = seen.owner_id in self._of_the_test or seen.owner_id in self._heap.of_tests
            self._seen[-1].append(seen)
            self._unsettled = seen

    def _note_for_later(self, frame: FrameType, site: Site, visit: int, target: Any) -> None:
        by_object = self._to_the_young.setdefault(site.place, {})
        if len(by_object) < _MOST_YOUNG and id(target[0]) not in by_object:
            by_object[id(target[0])] = Seen(site, visit, target, Callers(frame, self._authors), is_to_the_young=True)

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
        first, second = self._seen
        surveyed = writes.sum_up(first, second, self._scope.used, self._authors)
        self._surveyed = surveyed._replace(outside=self._files.in_common())

    def undo(self) -> bool:
        """After the teardown. Return whether this process can survey another test."""
        if self._surveyed is not None and self._undoing.undo():
            self._surveyed = self._surveyed._replace(is_undone=True)
        self._seen, self._candidates, self._kept = [], [], []
        return self.findings().is_undone

    def findings(self) -> Surveyed:
        return self._surveyed or Surveyed(self._runs_begun, was_skipped=self.was_skipped)
