"""Be the fork server of a prepared program: for one job, or for all the tests of a suite, one job after another."""

from __future__ import annotations

import os
import sys
from os import _exit

from ... import wire
from ...cpython import native
from ...recording import journal
from ...wire.record import pack
from ..core.clock import real, real_sleep
from ..core.rules import rules
from ..hooks import lifecycle
from ..points.scope import Scope
from ..points.tracer import Tracer
from ..strategies.mix import Mix
from ..strategies.profile import Profile
from . import log, modes, outside, searching
from .baseline import excuses
from .fork_server import ForkServer, silence_output
from .messages import CHECK, CHECKED, COLLECT, COLLECTED, EXPLORED, SHRINK, SHRUNK, Answer, Request
from .processes import invitations
from .processes.invitations import Invitation
from .programs import Program
from .reuse import Reuse
from .worker import Worker

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

_FOR_AN_EXIT = 0.05  # seconds, in which a thread that has been joined is gone


def read_request() -> Request:
    with open(os.path.join(journal.folder, log.REQUEST), "rb") as file:
        request: Request = wire.receive(file.fileno())
    rules.use(request.format, request.max_delay)
    excuses.use(request)
    return request


def take_request() -> Request:
    """This process may have been started long before it is needed."""
    with open(os.path.join(journal.folder, wire.GATE), "rb", buffering=0) as gate:
        gate.read(1)
    request = read_request()
    if not modes.schedules_native_code():  # A library that sees one core starts no threads.
        _take_one_core(request.core)
    return request


def _take_one_core(core: int | None) -> None:
    """Handing the turn to a thread on another core costs several times as much."""
    if core is not None:
        try:
            os.sched_setaffinity(0, {core})
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))  # a woken thread does not push in
        except OSError:  # a sandbox may refuse either
            pass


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


def _threads_outlive_a_fork() -> bool:
    """Some libraries, such as OpenBLAS, stop their pool for a fork, and start a new one when they need it."""
    if len(outside.thread_ids()) <= 1:
        return False
    pid = native.bare_fork()
    if not pid:
        _exit(0)
    os.waitpid(pid, 0)
    deadline = real() + _FOR_AN_EXIT
    while len(outside.thread_ids()) > 1 and real() < deadline:
        real_sleep(0.001)
    return len(outside.thread_ids()) > 1


def _answer(answer: Answer) -> None:
    journal.tell(EXPLORED, answer=pack(answer))


class Serving:
    def __init__(self, request: Request, program: Program, scope: Scope, tracer: Tracer) -> None:
        self._request, self._program, self._scope = request, program, scope
        self._worker = Worker(tracer, scope, program, request)
        self._shared_at_first = _shared_things()
        self._suite: Any = None  # what the checks of its tests have in common

    def run(self) -> NoReturn:
        try:
            if self._request.prepare:
                self._program.prepare(self._once_prepared)
            else:
                self._once_prepared()
        finally:  # forks of this process cannot stand for fresh runs; or it failed, as the first schedule will
            _answer(Answer(unprepared=True))
            _exit(0)

    def _once_prepared(self) -> None:
        is_forkable = not lifecycle.started_unseen and _shared_things() <= self._shared_at_first
        if is_forkable and self._worker.native is not None:
            is_forkable = not _threads_outlive_a_fork()
        if not (is_forkable or self._program.is_forked_anyway):
            return
        try:
            sys.stdout.flush()
            if self._request.job == COLLECT:
                self._serve_a_suite(self._program)
            self._do(self._request)
        except Exception as error:
            modes.fault(error)
        _exit(0)

    def _serve_a_suite(self, tests: Any) -> NoReturn:
        journal.tell(COLLECTED, names=tests.names())
        silence_output()
        while True:
            with open(os.path.join(journal.folder, wire.BELL), "wb", buffering=0) as bell:
                bell.write(b"!")
            request = take_request()
            if request.job == CHECK:
                self._check(tests, request)
            else:
                tests.select(request.tests)
                self._do(request)

    def _check(self, tests: Any, request: Request) -> None:
        from .twice.checking import Suite

        if self._suite is None:
            self._suite = Suite(tests, ForkServer(journal.folder, self._scope, self._worker, Profile()), request.seed)
        self._worker.lists_imports = True
        journal.tell(CHECKED, answer=pack(self._suite.check(request)))

    def _do(self, request: Request) -> None:
        is_native = self._worker.native is not None  # What a schedule leaves in native code cannot be seen.
        sees_all_code = not (self._scope.is_narrowed or is_native)
        mix = Mix(request.seed, request.lane, request.strategy, sees_all_code=sees_all_code)
        server = ForkServer(journal.folder, self._scope, self._worker, mix.profile)
        self._worker.lists_imports = cuts_corners = request.prepare and not request.patient
        if request.job == SHRINK:
            journal.tell(SHRUNK, answer=pack(searching.shrink(server, journal.folder, request)))
        else:
            may_reuse = cuts_corners and not is_native
            server.reuses = may_reuse and self._program.repeatable
            reuse = Reuse(server) if may_reuse and self._program.may_be_repeatable else None
            self._search(searching.Lane(server, mix, journal.folder, request, reuse), server, request)
        server.retire()

    def _search(self, lane: searching.Lane, server: ForkServer, request: Request) -> None:
        if request.seeks_processes:
            invitations.leave(Invitation(os.getpid()))
        answer = lane.run()
        starts_again = request.seeks_processes and not invitations.withdraw()
        _answer(answer)
        if answer.verdict and request.shrinks and lane.count > 1 and not starts_again:
            shrunk = searching.shrink_the_finding(lane, server, journal.folder, request, answer)
            journal.tell(SHRUNK, answer=pack(shrunk))
