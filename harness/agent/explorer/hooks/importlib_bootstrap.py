"""Decide where a thread may lose its turn while it imports a module.

The import machinery runs in one piece, because its steps depend on which files are cached. The body of one of the
program's own modules has switch points. That of an installed library, which may be very long, has one at its start.
That of a standard module has none, because the fork server imports those ahead of the schedules.

`warnings` skips the frames of a file with these two words in its name, so a module's warning still names its importer.
"""

from __future__ import annotations

import sys
from _thread import get_ident
from types import FunctionType

from ...cpython import origins
from ...frames import naming, stacks
from ...hooks import patching
from ..core import gaps
from ..core.rules import rules
from ..core.scheduler import ScheduledThread, controlled
from ..points.tracer import Tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, Callable

__tracebackhide__ = True

_after_import: dict[str, list[Callable[[Any], None]]] = {}
_explored: set[object] = set()  # the names of the modules whose bodies have had switch points


def when_imported(name: str, hook: Callable[[Any], None]) -> None:
    if name in sys.modules:
        hook(sys.modules[name])
    else:
        _after_import.setdefault(name, []).append(hook)


def _has_company(me: ScheduledThread) -> bool:
    return not (me.scheduler.control.is_alone or me.scheduler.control.is_unexplored)


def _may_switch(me: ScheduledThread) -> bool:
    """The kit keeps the turn for its own work, which may import."""
    return _has_company(me) and not me.keeps_turn


def _enter_one_piece(me: ScheduledThread, tracer: Tracer) -> None:
    me.quiet += 1
    tracer.suspend()


def _leave_one_piece(me: ScheduledThread, tracer: Tracer) -> None:
    if me.quiet <= 1 and _has_company(me):
        tracer.start()
    me.quiet = max(me.quiet - 1, 0)


def _ran_in_one_piece(name: str) -> bool:
    """Whether an import has run a module's body, or a finder of the program's own, without switch points."""
    if name in sys.modules and name not in _explored:
        return True
    methods = [naming.of_class(finder, "find_spec") for finder in sys.meta_path]
    codes = [one.__code__ for one in (*methods, *sys.path_hooks) if type(one) is FunctionType]
    return not all(origins.is_installed(code.co_filename) or stacks.is_ours(code) for code in codes)


def _hook_machinery(tracer: Tracer) -> None:
    machinery: Any = sys.modules["_frozen_importlib"]
    real_load = machinery._find_and_load

    def _find_and_load(name: str, importer: object, **options: object) -> Any:
        me = controlled.get(get_ident())
        is_new_beside_threads = me is not None and _may_switch(me) and name not in sys.modules
        if me is not None:
            _enter_one_piece(me, tracer)
        try:
            return real_load(name, importer, **options)
        except BaseException as error:
            stacks.leave_traceback(error)
            raise
        finally:
            for hook in _after_import.pop(name, ()) if name in sys.modules else ():
                hook(sys.modules[name])
            if me is not None:
                if is_new_beside_threads and _ran_in_one_piece(name):
                    me.scheduler.gaps.add(gaps.IMPORT)
                _leave_one_piece(me, tracer)

    patching.replace(machinery, "_find_and_load", _find_and_load)


def _hook_bodies(tracer: Tracer) -> None:
    def run_body(code: CodeType, variables: dict[str, Any]) -> None:
        me, file = controlled.get(get_ident()), code.co_filename
        is_open = False
        if me is not None and me.quiet == 1 and _may_switch(me) and not origins.is_standard(file):
            is_open = not origins.is_installed(file)
            _leave_one_piece(me, tracer)
            if is_open:
                _explored.add(variables.get("__name__"))
            else:
                me.scheduler.sync(me, "runs a module")
                _enter_one_piece(me, tracer)
        try:
            exec(code, variables)
        except BaseException as error:
            stacks.leave_traceback(error)
            raise
        finally:
            if is_open and me is not None:
                _enter_one_piece(me, tracer)

    loaders: Any = sys.modules["_frozen_importlib_external"]
    loaders.exec = run_body  # the loaders find it there before the built-in one


def install(tracer: Tracer) -> None:
    _hook_machinery(tracer)
    if rules.has_anchors:
        _hook_bodies(tracer)
