"""Switch points through `sys.monitoring`, for CPython 3.12 and newer. Instructions that are no sites cost nothing.

Code that is thinned (`core/thinning.py`) has no events. If it must notice the end of a loop, it has one for each line,
and the first line that is not skipped ends its thinning. Events are set for all threads alike, so a thread that gets
the turn back sets them again for its own frames.
"""

from __future__ import annotations

import sys
from _thread import get_ident

from ...cpython import versions
from ...cpython.sites.values import are_inert
from ...frames import stacks
from ...hooks import patching
from ..core.operations import FOR_LAP
from ..core.rules import rules
from ..core.scheduler import controlled
from .scope import Scope, may_wait_in_one_call
from .tracer import DISPLACED, NO_TOOL_ID, Tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    from ..core.scheduler import ScheduledThread, Scheduler
    from .scope import Table


__tracebackhide__ = True

_monitoring: Any = vars(sys).get("monitoring")
_TOOLS = (4, 3, 5, 2, 1, 0)  # the last four are set aside for optimisers, profilers, coverage and debuggers
_NAME = "harness explorer"


class _Events:
    """Which of them each code has."""

    def __init__(self) -> None:
        self.tool: int | None = None
        self.thinned: dict[int, CodeType] = {}  # by id
        self.polling: set[int] = set()  # the ids of code that may wait for another thread in a loop
        self._scheduler: Scheduler | None = None
        self._has_disabled = False

    def pass_by(self, me: ScheduledThread | None) -> Any:
        """What a callback returns on a thread that takes no steps now."""
        if me is None or not me.coasts:
            return None
        self._has_disabled = True
        return _monitoring.DISABLE

    def end_coasting(self) -> None:
        if self._has_disabled:
            self._has_disabled = False
            _monitoring.restart_events()

    def begin(self, scheduler: Scheduler) -> None:
        self.end_coasting()
        if scheduler is not self._scheduler:
            self._scheduler = scheduler
            for code in list(self.thinned.values()):
                self.restore(code)

    def set(self, code: CodeType, events: int) -> None:
        if self.tool is not None:
            _monitoring.set_local_events(self.tool, code, events)

    def thin(self, code: CodeType, events: int) -> None:
        self.thinned[id(code)] = code
        self.set(code, events)

    def restore(self, code: CodeType) -> None:
        if self.thinned.pop(id(code), None):
            self.set(code, _monitoring.events.INSTRUCTION)

    def on_call(self, me: ScheduledThread, code: CodeType) -> None:
        thinning = me.scheduler.thinning
        if thinning is None or not thinning.skips(me, id(code)):
            self.restore(code)
        elif id(code) not in self.thinned:
            self.thin(code, _monitoring.events.LINE if id(code) in self.polling else 0)

    def on_line(self, code: CodeType, line: int) -> Any:
        me = controlled.get(get_ident())
        if me is None or me.busy or me.quiet:
            return self.pass_by(me)
        thinning = me.scheduler.thinning
        if thinning is None or me.scheduler.control.is_alone or not thinning.skips(me, (id(code), line)):
            self.restore(code)
        return None


def _on_instruction(tables: dict[int, Table], events: _Events) -> Any:
    actor_of, disable = controlled.get, _monitoring.DISABLE

    def on_instruction(code: CodeType, offset: int) -> Any:
        site = tables[id(code)].get(offset)
        if site is None:
            return disable
        me = actor_of(get_ident())
        if me is None or me.busy or me.quiet or me.scheduler.control.is_alone:
            return events.pass_by(me)
        if not site.is_minor:
            me.place = site
        elif site.subject_at is not None and are_inert(site.subject_at, sys._getframe(1)):
            return None
        scheduler = me.scheduler
        switches = scheduler.handover.switches
        scheduler.step(me, site)
        if events.thinned and scheduler.handover.switches != switches:
            for frame in stacks.walk(sys._getframe(1)):
                events.restore(frame.f_code)
        if site.lap == FOR_LAP and scheduler.thinning is not None and scheduler.thinning.skips(me, site):
            events.thin(code, _monitoring.events.LINE)
        return None

    return on_instruction


class MonitoringTracer(Tracer):
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._tables: dict[int, Table] = {}
        self._kept: list[CodeType] = []  # so that no id is used again
        self._on, self._events = False, _Events()
        disable, events = _monitoring.DISABLE, _monitoring.events

        def on_start(code: CodeType, offset: int, thrown: BaseException | None = None) -> Any:
            me = controlled.get(get_ident()) if self._on else None
            if me is None or me.quiet:
                return self._events.pass_by(me) if thrown is None else None
            if id(code) not in self._tables:
                me.quiet += 1
                self._instrument(sys._getframe(1))
                me.quiet -= 1
            if self._tables[id(code)]:
                return None if me.busy else self._events.on_call(me, code)
            return disable if thrown is None else None  # that event cannot be disabled

        self._callbacks: dict[int, Any] = {events.PY_START: on_start, events.PY_RESUME: on_start}
        if rules.has_all_sites:
            self._callbacks[events.PY_THROW] = on_start
        self._entries = sum(self._callbacks)
        self._callbacks[events.INSTRUCTION] = _on_instruction(self._tables, self._events)
        self._callbacks[events.LINE] = self._events.on_line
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
        self._events.tool = new
        if old is not None:
            self._listen(old, dict.fromkeys(self._callbacks), 0, 0)
            self._free(old)
        if new is None:
            self.lost = NO_TOOL_ID
        else:
            self._use(new, _NAME)
            self._listen(new, self._callbacks, entries, _monitoring.events.INSTRUCTION)
            self._events.thinned.clear()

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
            if table:
                self._events.set(code, _monitoring.events.INSTRUCTION)
            if may_wait_in_one_call(code, table):
                self._events.polling.add(id(code))

    def start(self) -> None:
        me = controlled.get(get_ident())
        if me is not None:
            self._events.begin(me.scheduler)
        for frame in stacks.walk(sys._getframe(1)):
            self._instrument(frame)
        if self._tool is not None and not _monitoring.get_events(self._tool):
            _monitoring.set_events(self._tool, self._entries)
        self._on = True

    def check(self) -> None:
        if self._on and self._tool is not None and _monitoring.get_events(self._tool) != self._entries:
            self.lost = DISPLACED

    def end_coasting(self) -> None:
        self._events.end_coasting()

    def stop(self) -> None:
        self._on = False
