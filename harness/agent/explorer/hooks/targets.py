"""Give a thread switch points around a target that has none of its own, such as `event.set` or `cache.pop`."""

from __future__ import annotations

import threading
from _thread import get_ident
from types import FunctionType, MethodType

from ...frames import stacks
from ...hooks import patching
from ..core.operations import ENDS, FIRES, HAS_FIRED
from ..core.rules import rules
from ..core.scheduler import controlled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__tracebackhide__ = True


def _lacks_sites(target: Any) -> bool:
    function = target.__func__ if type(target) is MethodType else target
    if type(function) is FunctionType:
        return function.__module__ in ("threading", "queue") or stacks.is_ours(function.__code__)
    return function is not None


def _stop(verb: str) -> None:
    me = controlled.get(get_ident())
    if me is not None and not me.busy:
        me.scheduler.sync(me, verb)


def install() -> None:
    if not rules.has_anchors:
        return
    real_run, real_timer_run = threading.Thread.run, threading.Timer.run

    def run(self: Any) -> None:
        """Others may see what the target has done while the thread still holds on to its arguments."""
        held = [vars(self).get(name) for name in ("_target", "_args", "_kwargs")]
        if not _lacks_sites(held[0]):
            held.clear()
        try:
            real_run(self)
        except BaseException as error:
            stacks.leave_traceback(error)
            raise
        if held:
            _stop(ENDS)

    def timer_run(self: Any) -> None:
        """No lock keeps `cancel` from coming between the check and the call."""
        try:
            if not _lacks_sites(vars(self).get("function")):
                return real_timer_run(self)
            self.finished.wait(self.interval)
            if not self.finished.is_set():
                _stop(FIRES)
                self.function(*self.args, **self.kwargs)
                _stop(HAS_FIRED)
            self.finished.set()
        except BaseException as error:
            stacks.leave_traceback(error)
            raise

    vars(run)["__wrapped__"], vars(timer_run)["__wrapped__"] = real_run, real_timer_run  # for a diagnosis
    patching.replace(threading.Thread, "run", run)
    patching.replace(threading.Timer, "run", timer_run)
