"""Switch points through `sys.settrace`, for CPython 3.7 to 3.11.

Every instruction of a traced frame costs a call. So a frame that is thinned (`core/thinning.py`) runs untraced. If it
must notice the end of a loop, it gets an event for each line, and the first line that is not skipped ends its thinning.

Older replay files skim instead: once a thread has gone round a `for` loop often enough, that frame runs untraced until
the thread's next step in other code, or at a lock.
"""

from __future__ import annotations

import sys
from _thread import get_ident
from collections import defaultdict

from ...cpython.sites.values import are_inert
from ...cpython.variable_copies import is_copied
from ...frames import stacks
from ...hooks import patching
from ..core.operations import FOR_LAP
from ..core.rules import rules
from ..core.scheduler import controlled
from . import program_trace
from .program_trace import Pair, get_trace, set_trace, slot
from .scope import Scope, may_wait_in_one_call
from .tracer import DISPLACED, Tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    from ..core.operations import Site
    from ..core.scheduler import ScheduledThread
    from .scope import Table


__tracebackhide__ = True

_LAPS_IN_FULL = 48


def _program_trace_of(frame: FrameType) -> Any:
    trace = frame.f_trace
    if type(trace) is Pair:
        return trace.theirs
    return None if getattr(trace, "__globals__", None) is globals() or not rules.shares_tracing else trace


def _stop_tracing() -> None:
    """Before 3.10, a frame that keeps its trace function would stay at its last line in every traceback."""
    if slot.ours is not None:
        slot.ours = None
        set_trace(slot.theirs)
    for frame in stacks.walk(sys._getframe(1)):
        if frame.f_trace is not None:
            frame.f_trace, frame.f_trace_opcodes, frame.f_trace_lines = _program_trace_of(frame), False, True


def _let_go_in_sight(frame: FrameType, trace: Any) -> None:
    """The next instruction overwrites a variable, whose old value lives on in the interpreter's copy.

    That copy is renewed for the next event, where a finalizer would run untraced. So the values are held a moment
    longer, and dropped with tracing on.
    """
    held = list(frame.f_locals.values())

    def drop(frame: FrameType, event: str, argument: object) -> None:
        frame.f_trace = trace
        sys.call_tracing(held.clear, ())
        frame.f_locals  # noqa: B018
        trace(frame, event, argument)

    if frame.f_trace is trace:
        frame.f_trace = drop


def _count_a_lap(frame: FrameType, site: Site, me: ScheduledThread) -> None:
    thinning = me.scheduler.thinning
    if thinning is not None:
        if thinning.skips(me, site):
            frame.f_trace_opcodes, frame.f_trace_lines = False, True
    elif me.scheduler.loops.skims:
        laps = me.pace.all_laps[site] = me.pace.all_laps.get(site, 0) + 1
        if laps > _LAPS_IN_FULL:
            frame.f_trace_opcodes, me.skimmed = False, frame


def _on_untraced_event(frame: FrameType, event: str, lines: dict[int, object]) -> None:
    """`lines` has a key for each line of the frame's code."""
    me = controlled.get(get_ident())
    if me is None or me.scheduler.control.is_alone or me.coasts:
        return _stop_tracing()
    thinning = me.scheduler.thinning
    if thinning is None:  # A skimmed frame is about to end or to be suspended, and its variables must not outlive it.
        frame.f_trace_opcodes, me.skimmed = True, None
    elif event == "line" and not (me.busy or me.quiet or thinning.skips(me, lines[frame.f_lasti])):
        frame.f_trace_opcodes, frame.f_trace_lines = True, type(frame.f_trace) is Pair


def _sites_that_need_the_copy(code: CodeType, table: Table) -> tuple[set[Site], set[Site]]:
    """Those after which the interpreter's copy of the variables may be stale, and those that overwrite a variable."""
    overwriting = {site for site in table.values() if site.action and site.action.overwrites_a_variable}
    if not rules.has_anchors:
        overwriting.clear()
    return set(table.values()) if code.co_cellvars or code.co_freevars else overwriting, overwriting


def _renew_the_copy(frame: FrameType, trace: Any, *, overwrites: bool) -> None:
    """The interpreter writes its copy back after a trace call, which would undo what other threads have stored."""
    frame.f_locals  # noqa: B018
    if overwrites:
        _let_go_in_sight(frame, trace)


def _tracer(code: CodeType, table: Table) -> Any:
    site_at, actor_of = table.get, controlled.get
    needing_the_copy, overwriting = _sites_that_need_the_copy(code, table)
    lines: dict[int, object] = defaultdict(object)

    def trace(frame: FrameType, event: str, argument: object) -> None:
        if event != "opcode":
            return None if frame.f_trace_opcodes else _on_untraced_event(frame, event, lines)
        site = site_at(frame.f_lasti)
        if site is None:
            return None
        me = actor_of(get_ident())
        if me is None or me.scheduler.control.is_alone or me.coasts:
            return _stop_tracing()
        if me.busy or me.quiet or (site.subject_at is not None and are_inert(site.subject_at, frame)):
            return None
        if not site.is_minor:
            me.place = site
        me.scheduler.step(me, site)
        if site.lap == FOR_LAP:
            _count_a_lap(frame, site, me)
        if site in needing_the_copy and is_copied(frame):
            _renew_the_copy(frame, trace, overwrites=site in overwriting)
        return None

    return trace


def _on_some_lines(table: Table, trace: Any) -> Any:
    """For a table with few sites. Only their lines get an event for each instruction."""
    lines = {site.line for site in table.values()}

    def by_line(frame: FrameType, event: str, argument: object) -> None:
        if event == "line":
            frame.f_trace_opcodes = frame.f_lineno in lines
        elif event == "opcode" and frame.f_lasti in table:
            trace(frame, event, argument)

    return by_line


class SettraceTracer(Tracer):
    def __init__(self, scope: Scope) -> None:
        known: dict[int, Any] = {}
        polling: set[object] = set()  # the trace functions of code that may wait for another thread in a loop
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
                trace = _tracer(code, table) if table else None
                trace = known[id(code)] = _on_some_lines(table, trace) if trace and scope.wants else trace
                kept.append(code)
                if may_wait_in_one_call(code, table):
                    polling.add(trace)
            if trace is None:
                return None
            me = controlled.get(get_ident())
            if me is not None and me.coasts:
                return _stop_tracing()
            thinning = me.scheduler.thinning if me is not None and event == "call" else None
            if me is None or thinning is None or me.busy or me.quiet or not thinning.skips(me, trace):
                frame.f_trace_opcodes, frame.f_trace_lines = True, scope.wants is not None
                return trace
            frame.f_trace_opcodes = False
            frame.f_trace_lines = needs_lines = trace in polling
            return trace if needs_lines else None

        self._on_call, self._on_call_of_both = on_call, program_trace.with_the_programs(on_call)
        if rules.shares_tracing:
            self._replace_settrace()

    def _replace_settrace(self) -> None:
        def settrace(function: Any) -> None:
            if slot.ours is None:
                return set_trace(function)
            # A debugger takes over the frames that are running, and later leaves them untraced.
            for frame in stacks.walk(sys._getframe(1)):
                trace = frame.f_trace
                if trace is not None and trace is _program_trace_of(frame) and frame.f_trace_opcodes:
                    self.lost = DISPLACED
            self._trace_along_with(function)

        def gettrace() -> Any:
            found = get_trace()
            return slot.theirs if found is slot.ours and found is not None else found

        patching.replace_builtin(sys, "settrace", settrace)
        patching.replace_builtin(sys, "gettrace", gettrace)

    def _trace_along_with(self, theirs: Any) -> None:
        slot.theirs = theirs if rules.shares_tracing else None
        slot.ours = self._on_call if slot.theirs is None else self._on_call_of_both
        set_trace(slot.ours)

    def begin(self) -> None:
        self._trace_along_with(None)

    def start(self) -> None:
        self._note_loss()
        found = get_trace()
        if found is None or found is not slot.ours:
            for frame in stacks.walk(sys._getframe(1)):
                frame.f_trace = program_trace.pair(
                    self._on_call(frame, "under way", None), found and _program_trace_of(frame), frame
                )
            self._trace_along_with(found)

    def _note_loss(self) -> bool:
        found = get_trace()
        if slot.ours is None or found is slot.ours or not rules.shares_tracing:
            return False
        if found is None:
            self.lapsed = True
        else:
            self.lost = DISPLACED
        return True

    def check(self) -> None:
        if self._note_loss():
            self.start()

    def suspend(self) -> None:
        if slot.ours is not None:
            self._note_loss()
            _stop_tracing()
