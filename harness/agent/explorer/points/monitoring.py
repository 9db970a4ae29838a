"""Switch points through `sys.monitoring`, for CPython 3.12 and newer. Instructions that are no sites cost nothing."""

from __future__ import annotations

import sys
from _thread import get_ident

from ...cpython import versions
from ...cpython.sites.values import are_inert
from ...frames import stacks
from ...hooks import patching
from ..core.rules import rules
from ..core.scheduler import controlled
from .scope import Scope
from .tracer import DISPLACED, NO_TOOL_ID, Tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    from .scope import Table


__tracebackhide__ = True

_monitoring: Any = vars(sys).get("monitoring")
_TOOLS = (4, 3, 5, 2, 1, 0)  # the last four are set aside for optimisers, profilers, coverage and debuggers
_NAME = "harness explorer"


def _on_instruction(tables: dict[int, Table]) -> Any:
    actor_of, disable = controlled.get, _monitoring.DISABLE

    def on_instruction(code: CodeType, offset: int) -> Any:
        site = tables[id(code)].get(offset)
        if site is None:
            return disable
        me = actor_of(get_ident())
        if me is not None and not (me.busy or me.quiet or me.scheduler.control.is_alone):
            if not site.is_minor:
                me.place = site
            elif site.subject_at is not None and are_inert(site.subject_at, sys._getframe(1)):
                return None
            me.scheduler.step(me, site)
        return None

    return on_instruction


class MonitoringTracer(Tracer):
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._tables: dict[int, Table] = {}
        self._kept: list[CodeType] = []  # so that no id is used again
        self._on = False
        disable, events = _monitoring.DISABLE, _monitoring.events

        def on_start(code: CodeType, offset: int, thrown: BaseException | None = None) -> Any:
            me = controlled.get(get_ident()) if self._on else None
            if me is None or me.quiet:
                return None
            me.quiet += 1
            self._instrument(sys._getframe(1))
            me.quiet -= 1
            return disable if thrown is None else None  # that event cannot be disabled

        self._callbacks: dict[int, Any] = {events.PY_START: on_start, events.PY_RESUME: on_start}
        if rules.has_all_sites:
            self._callbacks[events.PY_THROW] = on_start
        self._entries = sum(self._callbacks)
        self._callbacks[events.INSTRUCTION] = _on_instruction(self._tables)
        self._use, self._free, self._owner = _monitoring.use_tool_id, _monitoring.free_tool_id, _monitoring.get_tool
        self._tool: int | None = None
        self._move()
        for name in versions.FUNCTIONS_FOR_TOOL_IDS:
            patching.replace_builtin(_monitoring, name, self._making_room(getattr(_monitoring, name)))

    def _making_room(self, function: Any) -> Any:
        """The program may ask for any tool id, so the explorer leaves the one that it names."""

        def call(*arguments: Any) -> Any:
            if self._tool is not None and arguments[:1] == (self._tool,):
                self._move()
            return function(*arguments)

        return call

    def _move(self) -> None:
        old, new = self._tool, next((tool for tool in _TOOLS if self._owner(tool) is None), None)
        entries, self._tool = 0 if old is None else _monitoring.get_events(old), new
        if old is not None:
            self._listen(old, dict.fromkeys(self._callbacks), 0, 0)
            self._free(old)
        if new is None:
            self.lost = NO_TOOL_ID
        else:
            self._use(new, _NAME)
            self._listen(new, self._callbacks, entries, _monitoring.events.INSTRUCTION)

    def _listen(self, tool: int, callbacks: dict[int, Any], everywhere: int, at_sites: int) -> None:
        for event, callback in callbacks.items():
            _monitoring.register_callback(tool, event, callback)
        _monitoring.set_events(tool, everywhere)
        for code in self._kept:
            if self._tables[id(code)]:
                _monitoring.set_local_events(tool, code, at_sites)

    def _instrument(self, frame: FrameType) -> None:
        code = frame.f_code
        if id(code) not in self._tables:
            table = self._tables[id(code)] = self._scope.table(code, frame.f_globals)
            self._kept.append(code)
            if table and self._tool is not None:
                _monitoring.set_local_events(self._tool, code, _monitoring.events.INSTRUCTION)

    def start(self) -> None:
        for frame in stacks.walk(sys._getframe(1)):
            self._instrument(frame)
        if self._tool is not None and not _monitoring.get_events(self._tool):
            _monitoring.set_events(self._tool, self._entries)
        self._on = True

    def check(self) -> None:
        if self._on and self._tool is not None and _monitoring.get_events(self._tool) != self._entries:
            self.lost = DISPLACED

    def stop(self) -> None:
        self._on = False
