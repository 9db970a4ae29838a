"""What the scheduler reports to. A search and a replay answer in different ways."""

from __future__ import annotations

import gc
import os
import threading
from _thread import get_ident

from ...recording import journal
from ..core.actors import controlled
from ..core.scheduler import Scheduler
from ..hooks import lifecycle
from . import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from ..core.actors import ThreadActor
    from ..points.tracing import Tracer
    from ..strategies import Strategy
    from .log import Loops

_write_to_journal = journal.write
_RARE_COLLECTIONS = 200_000  # finalizers must not run at moments that a replay cannot repeat


def fault(error: BaseException) -> NoReturn:
    """A mistake of the explorer's own must never reach the program, where it would pass for a finding."""
    controlled.clear()
    import traceback

    _write_to_journal(
        "explorer_fault", text="".join(traceback.format_exception(type(error), error, error.__traceback__))
    )
    os._exit(70)


def _threads_are_green() -> bool:
    """gevent and eventlet make each new thread a coroutine, with an ident of its own."""
    return threading.get_ident is not get_ident and threading.get_ident() != get_ident()


class Mode:
    """By default a schedule is never cut short: where control ends, the program goes on by itself."""

    patient = True  # wherever something outside could act, time is real
    wants_trails = False
    most_idle_ticks = 100_000
    fault = staticmethod(fault)

    def __init__(self, tracer: Tracer) -> None:
        self.tracer = tracer
        self._thresholds = gc.get_threshold()

    def take_control(self, strategy: Strategy, loops: Loops, outlasted: dict[str, int]) -> Scheduler:
        gc.set_threshold(_RARE_COLLECTIONS)
        lifecycle.begin_schedule()
        self.scheduler = Scheduler(self, strategy, loops, outlasted)
        return self.scheduler

    def has_kept_control(self) -> bool:
        """Threads that ran without their switch points make an `error` of the whole search or replay."""
        self.tracer.check()
        reason = log.GREEN if _threads_are_green() else self.tracer.lost
        if reason:
            _write_to_journal("explorer_lost_control", reason=reason)
        return not reason

    def on_switch(self, me: ThreadActor | None, ending: str, chosen: ThreadActor | None) -> None:
        if me is not None and me.ident == get_ident() and not me.quiet:
            self.tracer.check()
        following = chosen.name if chosen else ""
        if me is None:
            log.write(log.SWITCH, "", 0, "", following)
        else:
            log.write(log.SWITCH, me.name, me.steps, ending, following)

    def on_alone(self) -> None:
        self.tracer.stop()

    def on_fork(self, me: ThreadActor) -> None:
        pass

    def in_child(self) -> None:
        self.tracer.stop()

    def on_idle(self) -> None:
        """No thread can run until something outside acts."""

    def on_polling(self) -> None:
        """Time has passed very often, with no end in sight."""
        self.scheduler.let_go()

    def on_too_long(self) -> None:
        self.scheduler.let_go()

    def on_let_go(self) -> None:
        self.tracer.stop()
        gc.set_threshold(*self._thresholds)
