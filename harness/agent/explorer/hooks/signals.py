"""Keep a signal handler's exception out of the explorer's own code, where it could leave a lock or a turn behind."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
from _thread import get_ident

from ...cpython import preloaded
from ...frames import stacks
from ...hooks import patching
from ..core import gaps
from ..core.scheduler import controlled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

__tracebackhide__ = True

_EXPLORER = os.path.dirname(os.path.dirname(__file__))


class _Handler:
    def __init__(self, function: Any) -> None:
        self.function = function
        self._kept: BaseException | None = None  # until native code looks for signals, or returns

    def __call__(self, number: int, frame: FrameType | None) -> None:
        for actor in list(controlled.values())[:1]:
            actor.scheduler.gaps.add(gaps.SIGNAL)
            company = actor.scheduler.outside.company
            if company is not None and company.is_parked:
                return company.defer(lambda: self(number, frame))
        me, kept, self._kept = controlled.get(get_ident()), self._kept, None
        if kept is None and me is not None and me.busy and preloaded.interrupts():
            me.scheduler.roster.news.append(me)
            me.gate.open()
        try:
            if kept is not None:
                raise kept
            self.function(number, frame)
        except BaseException as error:
            stacks.leave_traceback(error)
            me = controlled.get(get_ident())
            if preloaded.puts_off(number):
                self._kept = error
                return
            if me is None or not (me.busy or (frame and frame.f_code.co_filename.startswith(_EXPLORER))):
                raise
            me.interruption = error
            me.gate.open()


def _unwrapped(handler: Any) -> Any:
    return handler.function if type(handler) is _Handler else handler


def install() -> None:
    real_set, real_get = _signal.signal, _signal.getsignal

    def signal(number: int, handler: Any) -> Any:
        return _unwrapped(real_set(number, _Handler(handler) if callable(handler) else handler))

    if callable(real_get(_signal.SIGINT)):  # the interpreter's own handler, which raises KeyboardInterrupt
        signal(_signal.SIGINT, real_get(_signal.SIGINT))
    patching.replace(_signal, "signal", signal)
    patching.replace(_signal, "getsignal", lambda number: _unwrapped(real_get(number)))
