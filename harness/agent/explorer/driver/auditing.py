"""Look at the steps of a search's schedule: for the strategy, for a survey, and for the gaps behind a claim."""

from __future__ import annotations

from ..core import gaps
from ..core.actors import ThreadActor
from ..core.interfaces import Inspector
from ..core.operations import Site
from ..points.footprints import Footprints
from ..points.overlaps import Overlaps
from ..points.scope import Scope
from ..points.sharing import Survey
from ..strategies.mix import Plan
from . import outside
from .native_threads import NativeThreads


class Audit(Inspector):
    """Of a schedule that surveys, or on which a claim will rest. Only the second kind has `overlaps`."""

    sees_objects = True

    def __init__(self, plan: Plan, scope: Scope, process: outside.Process) -> None:
        self._scope, self._process, self._is_thorough = scope, process, plan.profiled
        self._footprints = Footprints(scope)
        self.survey = Survey(self._footprints) if plan.surveys else None
        self.overlaps = Overlaps(self._footprints) if plan.is_systematic else None

    def begin_process(self) -> None:
        """Once the schedule has begun, and again in each fork."""
        self.native_threads = NativeThreads(self._process)

    def _has_seen_enough(self) -> bool:
        """So long a schedule supports no claim, and the rest of it repeats what the survey has seen."""
        thinning = self._process.scheduler.thinning
        return thinning is not None and thinning.has_had_plenty

    def look(self, me: ThreadActor, site: Site | None, subject: int) -> None:
        is_for_the_strategy = me.other_touches is not None
        if is_for_the_strategy:
            me.touches = self._footprints.of_step(me, site, subject)
            if self._footprints.has_finalizers:  # Which thread runs one depends on steps that seem not to conflict.
                self._process.scheduler.strategy.demote(me)
        if site is None:
            return
        is_surveyed = self.survey is not None and self.survey.look(me, site, subject)
        if self.overlaps is not None:
            self.overlaps.look(me, site, subject, is_found=is_for_the_strategy or is_surveyed)

    def on_reading(self, me: ThreadActor, value: object) -> None:
        if me.other_touches is not None:
            me.other_touches += self._footprints.of_reading(value)

    def on_start(self, actor: ThreadActor, parent: ThreadActor) -> None:
        if self._has_seen_enough():
            return
        actor.touches = self._footprints.of_start(actor)
        if self.overlaps is None:
            return
        self.overlaps.note(actor)
        if not self._scope.has_insides and self.overlaps.may_be_met_half_started(actor, parent):
            self._process.scheduler.gaps.add(gaps.INSIDES)
        if outside.has_an_alarm():
            self._process.scheduler.gaps.add(gaps.SIGNAL)

    def on_switch(self) -> None:
        if not self._has_seen_enough():
            self._footprints.identities.forget_the_dead()

    def on_end(self) -> None:
        if self.overlaps is not None:
            self.native_threads.on_end(looks=not self._has_seen_enough())

    def on_going_on_alone(self) -> None:
        if self.overlaps is not None and self._is_thorough and self.overlaps.has_seen_all:  # It takes a moment.
            self.native_threads.on_going_on_alone()
            self.overlaps.look_for_garbage()
