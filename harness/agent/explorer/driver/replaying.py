"""Follow one schedule in a process that the supervisor watches like any other, and write down what happens."""

from __future__ import annotations

import os
import sys
from os import _exit

from ...frames import stacks
from ...hooks import threads
from ...recording import journal
from ..core.actors import NativeCall, ThreadActor
from ..core.clock import clock, real_sleep
from ..core.operations import WRITES, Site
from ..core.schedule import LOOPED, PAUSED, WAITS, Turn
from ..core.scheduler import controlled
from ..points.sharing import is_looked_at
from ..points.touches import is_on_an_object
from ..strategies.follow import Follow
from . import log, programs
from .log import Access, Detail, Skipped, Woken
from .messages import IN_CONTROL, Request
from .modes import Mode
from .narrating import Narrator
from .outside import RUNNING
from .programs import Program

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

    from ..core.operations import Touch


_BEYOND_THE_LIST = 40  # turns that are still written down
_MOST_TOUCHES, _LAST_TOUCHES = 3000, 30  # at each end of a turn; and those that may repeat earlier ones
_IN_A_TURN, _BEFORE_A_SWITCH = 50, 300  # visits to a site and steps, of which each is looked at
_MOST_WAKINGS = 200
_PATIENCE = 1.0  # seconds that native code may take longer than it took before


def _access(site: Site) -> Access:
    return Access(site.verb, site.key, site.file, site.line)


def _name(actor: ThreadActor) -> str:
    record = threads.by_ident.get(actor.ident)
    return record.name if record else f"thread {actor.name}"


class Replay(Mode):
    sees_objects = True

    def play(self, program: Program, request: Request) -> NoReturn:
        self._follow = Follow(request.turns, _PATIENCE, self._may_come)
        self._left = len(request.turns) + _BEYOND_THE_LIST
        self._in_real_time, self._skipped, self._noted = request.real_time, 0, 0
        self._visits: dict[Site, int] = {}  # in this turn
        self._touched: dict[ThreadActor, list[tuple[Site, tuple[Touch, ...]]]] = {}
        clock.on_skip = self._on_skip
        self._told_skipped, self._wakings_left = 0, _MOST_WAKINGS
        self._hurries: dict[ThreadActor, int] = {}
        self._last_visit: dict[ThreadActor, tuple[str, int]] = {}
        self._last_major_visit: dict[ThreadActor, tuple[str, int]] = {}
        self._narrator = Narrator(self._follow.has_values_left)
        record_exception = threads.record_exception

        def record_and_note(error: BaseException | None, *, in_worker: bool = False, task: str = "") -> None:
            me = controlled.get(threads.current().ident)
            if me is not None and error is not None and not isinstance(error, SystemExit):
                self._describe(me, "fails", stacks.of_traceback(error.__traceback__), task)
                me.quiet += 1
                self.tracer.suspend()
            self.has_kept_control()
            record_exception(error, in_worker=in_worker, task=task)

        threads.record_exception = record_and_note
        journal.tell(IN_CONTROL, holds=True)
        self.take_control(self._follow, request.loops, request.outlasted)
        if request.uncontrolled:
            self.scheduler.let_go()
        status = programs.execute(program.run)
        programs.shut_down(program)
        self.has_kept_control()
        _exit(status)

    def _may_come(self, name: str) -> bool:
        return any(actor.name == name for actor in self.scheduler.away) or bool(self.scheduler.strangers)

    def stalled_in(self, runner: ThreadActor, silence: float) -> NativeCall | None:
        """The call may be much quicker this time."""
        return RUNNING if self._follow.is_due_to_leave_at_work(runner) else super().stalled_in(runner, silence)

    def keeps_listening(self) -> bool:
        return not (self._follow.is_in_last_turn() and self.is_deadlocked())

    def _on_skip(self, microseconds: int) -> None:
        self._skipped += microseconds
        if self._in_real_time:
            real_sleep(microseconds / 1e6)
        elif self._skipped > self._noted * 1.1:
            self._noted = self._skipped
            log.write(Skipped(self._skipped / 1e6))

    def on_time_out(self, me: ThreadActor) -> None:
        skipped, self._told_skipped = self._skipped - self._told_skipped, self._skipped
        is_early, self._hurries[me] = me.hurried > self._hurries.get(me, 0), me.hurried
        if self.scheduler.unexplored or self._left <= 0 or not (is_early or self._wakings_left > 0):
            return
        self._wakings_left -= 1
        is_a_loop = me.inputs is not None  # the narrator tells of its timers, and of their coming early
        has_timed_out = not (me.sleeps or is_a_loop)
        stack = stacks.here()[:30]
        log.write(Woken(me.name, os.getpid(), _name(me), stack, has_timed_out, skipped, is_early and not is_a_loop))

    def on_timing(self, me: ThreadActor, loop: Any, departure: str, microseconds: int = 0) -> None:
        self._told_skipped = self._skipped
        self._narrator.on_timing(me, loop, departure, microseconds)  # type: ignore[arg-type]

    def anchor(self, me: ThreadActor, ending: str) -> tuple[str, int]:
        """Only a pause is anchored at a minor site, because a later release may have more of those."""
        return (self._last_visit if ending == PAUSED else self._last_major_visit).get(me, ("", 0))

    def look(self, me: ThreadActor, site: Site | None, subject: int) -> None:
        if site is None or self._left <= 0:
            return
        place = site.place
        self._last_visit[me] = visit = place, self._follow.visit(me, place)
        if site.is_minor:
            return
        self._last_major_visit[me] = visit
        if self.footprints and site.action is not None:
            visits = self._visits[site] = self._visits.get(site, 0) + 1
            if not (visits <= _IN_A_TURN or is_looked_at(visits) or self._follow.is_near_the_end(me, _BEFORE_A_SWITCH)):
                return
            touches = tuple(
                [touch for touch in self.footprints.of_site(site, with_guarded=True) if is_on_an_object(touch)]
            )
            if touches:
                self._touched.setdefault(me, []).append((site, touches))

    def _in_words(self, site: Site, touches: tuple[Touch, ...]) -> tuple[str, str, stacks.Site, tuple[Touch, ...]]:
        kinds = self.footprints.identities.kinds if self.footprints else []
        action, name = (site.action.kind, site.action.name) if site.action else ("", "")
        objects = [kinds[-thing] for thing, _, _ in touches if thing < 0 and "iterator" not in kinds[-thing]]
        verb = "iterates over" if action == "advance" else site.verb
        verb = WRITES if action == "update" and any(touch[2] for touch in touches) else verb
        key = name or site.key
        key = touches[-1][1] if key in ("", "self", "__dict__") and touches[-1][1].isidentifier() else key
        return (
            verb,
            key if key.replace("[]", "").isidentifier() and key != "self" else f"<a {[*objects, 'value'][0]}",
            (site.file, site.line, site.function.rpartition(":")[2]),
            touches,
        )

    def _describe(
        self,
        me: ThreadActor,
        ending: str,
        stack: list[stacks.Site] | None = None,
        task: str = "",
        *,
        is_preempted: bool = False,
    ) -> None:
        if self._left <= 0:
            return
        if stack is None:
            stack = stacks.sites(stacks.walk(sys._current_frames().get(me.ident)))
        trail = self._touched.get(me, [])
        is_ahead = ending in (PAUSED, LOOPED) and bool(trail) and trail[-1][0] is me.site
        done, self._touched[me] = (trail[:-1], trail[-1:]) if is_ahead else (trail, [])
        touched = [*dict.fromkeys(done[:-_LAST_TOUCHES]), *done[-_LAST_TOUCHES:]]
        del touched[_MOST_TOUCHES:-_MOST_TOUCHES]
        detail = Detail(
            turn=Turn(me.name, me.steps, ending),
            name=_name(me),
            task=task,
            pid=os.getpid(),
            child=f"{me.name}f{me.forks}",
            stack=stack[:30],
            next=_access(me.site),
            touched=[self._in_words(*one) for one in touched],
            is_preempted=is_preempted,
            sleeps=ending == WAITS and me.awaits is None and me.sleeps,
            polls=me.inputs is not None,
        )
        log.write(detail)

    def on_switch(self, me: ThreadActor | None, ending: str, chosen: ThreadActor | None) -> None:
        if self._left > 0:
            super().on_switch(me, ending, chosen)
        if me is not None:
            gives_way = ending == LOOPED and chosen is not None and chosen is not me
            self._describe(me, ending, is_preempted=ending == PAUSED or gives_way)
            self._left, self._visits = self._left - 1, {}

    def on_let_go(self) -> None:
        super().on_let_go()
        journal.tell(IN_CONTROL, holds=False)

    def in_child(self) -> None:
        journal.tell(IN_CONTROL, holds=True)

    def on_fork(self, me: ThreadActor) -> None:
        self._describe(me, "forks")

    def on_idle(self) -> None:
        """A hang is proven with the explorer out of the way: every thread in its real wait."""
        self.has_kept_control()
        if self.scheduler.polling and self.scheduler.timers.waiting:  # no hang so far, and later sleeps may be long
            return
        if self._follow.is_in_last_turn() or self.is_deadlocked():
            for actor in self.scheduler.live if self.scheduler.alone else ():
                self._describe(actor, "is stuck")
            self.scheduler.let_go()
