"""The explorer's entry point. The supervisor leaves a request in the run's folder, and reads the answer there."""

from __future__ import annotations

import os
import random
import sys
from os import _exit

from ... import wire
from ...cpython import lazy_imports, versions
from ...recording import journal
from ...wire.record import pack
from ..core.clock import use_real_time
from ..core.rules import rules
from ..hooks import clocks, event_loops, for_the_kit, importlib_bootstrap, lifecycle, primitives, printing, signals
from ..points.monitoring import MonitoringTracer
from ..points.scope import Scope
from ..points.tracer import Tracer
from ..points.tracing import SettraceTracer
from ..strategies.mix import Mix
from . import log, modes, outside, programs, searching
from .baseline import excuses
from .fork_server import ForkServer
from .messages import EXPLORED, REPLAY, SHRINK, SHRUNK, Answer, Request
from .replaying import Replay
from .worker import Worker


def _new_tracer(scope: Scope) -> Tracer:
    if versions.HAS_MONITORING:
        return MonitoringTracer(scope)
    return SettraceTracer(scope)


def _answer(answer: Answer) -> None:
    journal.tell(EXPLORED, answer=pack(answer))


def _shared_things() -> set[str]:
    """What all forks of this process would share, where separate runs would each have their own."""
    found = set(map(str, outside.children()))
    if os.path.isdir("/proc/self/fd"):
        for name in os.listdir("/proc/self/fd"):
            link = os.path.realpath(f"/proc/self/fd/{name}")
            found.add(link if ":[" in link or "anon_inode" in link else "")
        with open("/proc/self/maps") as maps:
            found.update(line for line in maps if " rw-s " in line)
    return found


def _serve(request: Request, program: programs.Program, scope: Scope, tracer: Tracer) -> None:
    mix = Mix(request.seed, request.lane, request.strategy, sees_all_code=not scope.is_narrowed)
    worker = Worker(tracer, scope, program, patient=request.patient)
    before = _shared_things()

    def work() -> None:
        if lifecycle.started_unseen or not _shared_things() <= before:
            return
        try:
            sys.stdout.flush()
            server = ForkServer(journal.folder, scope, worker, mix.profile)
            worker.lists_imports = cuts_corners = request.prepare and not request.patient
            if request.job == SHRINK:
                journal.tell(SHRUNK, answer=pack(searching.shrink(server, journal.folder, request)))
            else:
                server.reuses = cuts_corners and program.repeatable
                lane = searching.Lane(server, mix, journal.folder, request)
                answer = lane.run()
                _answer(answer)
                if answer.verdict and request.shrinks and lane.count > 1:
                    shrunk = searching.shrink_the_finding(lane, server, journal.folder, request, answer)
                    journal.tell(SHRUNK, answer=pack(shrunk))
        except Exception as error:
            modes.fault(error)
        _exit(0)

    try:
        program.prepare(work) if request.prepare else work()
    finally:  # forks of this process cannot stand for fresh runs; or it failed, as the first schedule will
        _answer(Answer(unprepared=True))
        _exit(0)


def _take_one_core(core: int | None) -> None:
    """Handing the turn to a thread on another core costs several times as much."""
    if core is not None:
        try:
            os.sched_setaffinity(0, {core})
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))  # a woken thread does not push in
        except OSError:  # a sandbox may refuse either
            pass


def _read_request() -> Request:
    """This process may have been started long before it is needed."""
    with open(os.path.join(journal.folder, wire.GATE), "rb", buffering=0) as gate:
        gate.read(1)
    with open(os.path.join(journal.folder, log.REQUEST), "rb") as file:
        return wire.receive(file.fileno())  # type: ignore[no-any-return]


def main() -> None:
    try:
        request = _read_request()
        sys.path[:] = [entry for entry in sys.path if entry]
        rules.use(request.format, request.max_delay)
        excuses.use(request)
        outside.call_names.update(request.calls)
        log.open_in(journal.folder)
        _take_one_core(request.core)
        kind, *arguments = request.program
        if kind == "Tests":
            with lazy_imports.Eagerly():
                from .pytest_tests import Tests

            program: programs.Program = Tests(*arguments)
        else:
            program = getattr(programs, kind)(*arguments)
        scope = Scope(request.only, request.skipped, program.file, insides=request.insides)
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
        random.seed(request.seed)
        if request.job == REPLAY:
            Replay(tracer, scope, request).play(program)
        _serve(request, program, scope, tracer)
    except Exception as error:
        modes.fault(error)
