"""Switch points through `sys.settrace`, for CPython 3.7 to 3.11.

Every instruction of a traced frame costs a call. So a schedule may skim: once a thread has gone round a `for` loop
often enough, that frame runs untraced until the thread's next step in other code, or at a lock.
"""

from __future__ import annotations

import sys
from _thread import get_ident

from .sites import FOR_LAP
from .tasks import controlled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    from .scope import Scope
    from .sites import Table

__tracebackhide__ = True

_LAPS_IN_FULL = 48


def _stop_tracing() -> None:
    """Before 3.10, a frame that keeps its trace function would stay at its last line in every traceback."""
    sys.settrace(None)
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        frame.f_trace = None
        frame = frame.f_back


def _tracer(code: CodeType, table: Table) -> Any:
    site_at, task_of, shares_variables = table.get, controlled.get, bool(code.co_cellvars or code.co_freevars)

    def trace(frame: FrameType, event: str, argument: object) -> None:
        site = site_at(frame.f_lasti)
        if event != "opcode":
            me = None if frame.f_trace_opcodes else task_of(get_ident())
            if me is not None:  # the frame's variables must not outlive it
                frame.f_trace_opcodes, me.skimmed = True, None
        elif site is not None:
            me = task_of(get_ident())
            if me is None or me.scheduler.alone:
                _stop_tracing()
            elif not (me.busy or me.quiet):
                me.place = site
                me.scheduler.step(me, site)
                if site.lap == FOR_LAP and me.scheduler.skims:
                    laps = me.lifetime_laps[site] = me.lifetime_laps.get(site, 0) + 1
                    if laps > _LAPS_IN_FULL:
                        frame.f_trace_opcodes, me.skimmed = False, frame
                if shares_variables:
                    # The interpreter writes its copy of the variables back after this call, which would undo what
                    # other threads have stored in them meanwhile. Reading the attribute renews the copy.
                    frame.f_locals  # noqa: B018

    return trace


class Tracer:
    def __init__(self, scope: Scope) -> None:
        known: dict[int, Any] = {}
        kept: list[CodeType] = []  # so that no id is used again

        def on_call(frame: FrameType, event: str, argument: object) -> Any:
            code = frame.f_code
            trace = known.get(id(code), known)
            if trace is known:
                me = controlled.get(get_ident())
                if me is None:
                    return None
                me.quiet += 1
                table = scope.table(code, frame.f_globals)
                me.quiet -= 1
                trace = known[id(code)] = _tracer(code, table) if table else None
                kept.append(code)
            if trace is not None:
                frame.f_trace_opcodes, frame.f_trace_lines = True, False
            return trace

        self._on_call = on_call

    def begin(self) -> None:
        """On a new thread."""
        sys.settrace(self._on_call)

    def start(self) -> None:
        """On a thread that is in the middle of its work."""
        if sys.gettrace() is not self._on_call:
            frame: FrameType | None = sys._getframe(1)
            while frame is not None:
                frame.f_trace = self._on_call(frame, "call", None)
                frame = frame.f_back
            sys.settrace(self._on_call)

    def suspend(self) -> None:
        """On this thread."""
        if sys.gettrace() is not None:
            _stop_tracing()

    def stop(self) -> None:
        """Each thread stops its own tracing, at its next site."""
