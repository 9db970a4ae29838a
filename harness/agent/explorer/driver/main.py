"""The explorer's entry point. The supervisor leaves a request in the run's folder, and reads the answer there."""

from __future__ import annotations

import random
import sys

from ...cpython import lazy_imports, versions
from ...recording import journal
from ..core.clock import use_real_time
from ..hooks import clocks, event_loops, for_the_kit, importlib_bootstrap, lifecycle, primitives, printing, signals
from ..points.monitoring import MonitoringTracer
from ..points.scope import Scope
from ..points.tracer import Tracer
from ..points.tracing import SettraceTracer
from . import log, modes, outside, programs
from .messages import REPLAY, Request
from .replaying import Replay
from .serving import Serving, take_request

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _new_tracer(scope: Scope) -> Tracer:
    if versions.HAS_MONITORING:
        return MonitoringTracer(scope)
    return SettraceTracer(scope)


def _program(kind: str, *arguments: Any) -> programs.Program:
    """Only the last two kinds import pytest."""
    if hasattr(programs, kind):
        return getattr(programs, kind)(*arguments)  # type: ignore[no-any-return]
    with lazy_imports.Eagerly():
        if kind == "Twice":
            from .twice.program import Twice

            return Twice(*arguments)
        from .pytest_tests import Tests

        return Tests(*arguments)


def install_hooks(request: Request, scope: Scope) -> Tracer:
    outside.call_names.update(request.calls)
    tracer = _new_tracer(scope)
    if request.real_clock:
        use_real_time()
    clocks.install()
    primitives.install(note_takers=request.job == REPLAY)
    lifecycle.install(tracer, divides_starts=request.insides)
    importlib_bootstrap.install(tracer)
    printing.install()
    event_loops.install()
    signals.install()
    for_the_kit.install(tracer)
    if request.processes:
        with lazy_imports.Eagerly():
            from ..hooks.meetings import installing
            from .processes import gathering  # noqa: F401  # Each schedule would import it anew.
        installing.install()
    return tracer


def main() -> None:
    try:
        request = take_request()
        sys.path[:] = [entry for entry in sys.path if entry]
        log.open_in(journal.folder)
        program = _program(*request.program)
        scope = Scope(request.only, request.skipped, program.file, insides=request.insides, opened=program.opened)
        tracer = install_hooks(request, scope)
        random.seed(request.seed)
        if request.job == REPLAY:
            Replay(tracer, scope, request).play(program)
        Serving(request, program, scope, tracer).run()
    except Exception as error:
        modes.fault(error)
