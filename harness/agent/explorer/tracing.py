"""Switch points through `sys.settrace`, for CPython 3.7 to 3.11."""

from __future__ import annotations

import sys
from _thread import get_ident

from .tasks import controlled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    from .scope import Scope
    from .sites import Table

__tracebackhide__ = True


def _tracer(code: CodeType, table: Table) -> Any:
    site_at, task_of, shares_variables = table.get, controlled.get, bool(code.co_cellvars or code.co_freevars)

    def trace(frame: FrameType, event: str, argument: object) -> None:
        site = site_at(frame.f_lasti)
        if site is not None and event == "opcode":
            me = task_of(get_ident())
            if me is None or me.scheduler.alone:
                sys.settrace(None)
            elif not (me.busy or me.quiet):
                me.place = site
                me.scheduler.step(me, site)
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
                table = scope.table(code, frame.f_globals.get("__name__"))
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
        sys.settrace(None)

    def stop(self) -> None:
        """Each thread stops its own tracing, at its next site."""
