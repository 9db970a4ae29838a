"""Write down what a replay's process does where it meets others, for the story."""

from __future__ import annotations

import sys
from itertools import dropwhile, takewhile

from ....cpython import origins
from ....frames import stacks
from ....hooks import threads
from ....originals import Real
from ...core.actors import MAIN, ThreadActor
from ...core.interfaces import Meeting
from ...core.schedule import LOOPED, OPEN, PAUSED, WAITS, Turn
from ...core.scheduler import Scheduler
from ...points.scope import KIT
from .. import log
from ..log import Access, Detail
from .member import Listener, Member
from .table import Change, ProcessActor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..log import Touched

_KEPT = 500  # steps at each end of a turn


def _is_standard(site: stacks.Site) -> bool:
    return origins.is_standard(site[0]) or site[0].startswith(("<string>", KIT))


def _stack_of(me: ThreadActor) -> tuple[stacks.Site, ...]:
    """From where the program has called the standard library. It is empty for what a worker of a pool does by itself.

    A fork still has the frames of its parent, which are left out.
    """
    whole = stacks.sites(stacks.walk(sys._current_frames().get(me.ident), 60))
    since_the_fork = takewhile(
        lambda site: not (site[0].endswith("multiprocessing/process.py") and site[2] == "_bootstrap"), whole
    )
    return tuple(dropwhile(_is_standard, since_the_fork))[:30]


class Narrator(Listener):
    def __init__(self, scheduler: Scheduler, member: Member) -> None:
        self._scheduler, self._member = scheduler, member
        self.forget()

    @property
    def name(self) -> str:
        """That of this process's first thread, unless `multiprocessing` has a better one."""
        main, module = self._scheduler.main, sys.modules.get("multiprocessing.process")
        record = threads.by_ident.get(main.ident)
        name = record.name if record else f"thread {main.name}"
        process = vars(module).get("_current_process") if module and main.name != MAIN else None
        is_a_worker = process is not None and vars(process).get("_parent_pid")
        return threads.name_of(process) if is_a_worker and name == "MainThread" else name

    def forget(self) -> None:
        self._touched: list[Touched] = []
        self._next, self._stack = Meeting("", "", ()), _stack_of(self._scheduler.main)

    def before(self, me: ThreadActor, meeting: Meeting) -> None:
        self._next, self._stack = meeting, _stack_of(me)

    def after(self, me: ThreadActor, meeting: Meeting) -> None:
        self._touched.append((meeting.verb, meeting.key, _stack_of(me), meeting.touches, ("", 0)))
        del self._touched[_KEPT:-_KEPT]

    def on_change(self, change: Change) -> None:
        if change.before is None or change.before.name != self._member.seat.name:
            return
        gives_way = change.ending == LOOPED and change.after is not change.before
        self._describe(change.before, change.ending, is_preempted=change.ending == PAUSED or gives_way)

    def on_failure(self) -> None:
        if self._touched:
            self._describe(self._member.seat.actor, OPEN, is_preempted=False)

    def _describe(self, actor: ProcessActor, ending: str, *, is_preempted: bool) -> None:
        scheduler = self._scheduler
        sleeps = ending == WAITS and all(one.wait.is_a_sleep and one.in_timed_wait for one in scheduler.roster.live)
        stack = _stack_of(scheduler.main) if ending == WAITS else self._stack
        file, line, _ = stack[0] if stack else ("", 0, "")
        detail = Detail(
            turn=Turn(actor.name, actor.steps, ending),
            name=self.name,
            task="",
            pid=Real.getpid(),
            child="",
            stack=list(stack),
            next=Access(self._next.verb, self._next.key, file, line),
            touched=self._touched,
            is_preempted=is_preempted,
            sleeps=sleeps,
            polls=ending == WAITS and not (stack and scheduler.control.is_alone),  # or its threads have said so
        )
        log.write(detail)
        self._touched = []
