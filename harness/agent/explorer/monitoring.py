"""Switch points through `sys.monitoring`, for CPython 3.12 and newer. Instructions that are no sites cost nothing."""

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

_monitoring: Any = getattr(sys, "monitoring", None)
_TOOL = 4  # not one of those set aside for debuggers, coverage and profilers


class Tracer:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._tables: dict[int, Table] = {}
        self._kept: list[CodeType] = []  # so that no id is used again
        self._on = False
        tables, task_of, disable, events = self._tables, controlled.get, _monitoring.DISABLE, _monitoring.events

        def on_instruction(code: CodeType, offset: int) -> Any:
            site = tables[id(code)].get(offset)
            if site is None:
                return disable
            me = task_of(get_ident())
            if me is not None and not (me.busy or me.quiet or me.scheduler.alone):
                me.place = site
                me.scheduler.step(me, site)
            return None

        def on_start(code: CodeType, offset: int) -> Any:
            me = task_of(get_ident()) if self._on else None
            if me is None or me.quiet:
                return None
            me.quiet += 1
            self._instrument(sys._getframe(1))
            me.quiet -= 1
            return disable

        self._on_instruction = on_instruction
        _monitoring.use_tool_id(_TOOL, "harness")
        _monitoring.register_callback(_TOOL, events.PY_START, on_start)
        _monitoring.register_callback(_TOOL, events.PY_RESUME, on_start)
        _monitoring.register_callback(_TOOL, events.INSTRUCTION, on_instruction)

    def _instrument(self, frame: FrameType) -> None:
        code = frame.f_code
        if id(code) not in self._tables:
            table = self._tables[id(code)] = self._scope.table(code, frame.f_globals)
            self._kept.append(code)
            if table:
                _monitoring.set_local_events(_TOOL, code, _monitoring.events.INSTRUCTION)

    def begin(self) -> None:
        """On a new thread."""

    def start(self) -> None:
        """On a thread that is in the middle of its work."""
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            self._instrument(frame)
            frame = frame.f_back
        if not _monitoring.get_events(_TOOL):
            _monitoring.set_events(_TOOL, _monitoring.events.PY_START | _monitoring.events.PY_RESUME)
        self._on = True

    def suspend(self) -> None:
        """On this thread. Its `quiet` is enough."""

    def stop(self) -> None:
        self._on = False
