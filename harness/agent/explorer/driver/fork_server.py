"""Give each schedule a process in which the program has not run yet, and collect what comes back."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
import select
import stat
import sys
import threading
from os import _exit

from ... import wire
from ...cpython import native
from ...hooks import threads
from ...recording import sanitizer_logs
from ..core.clock import real, real_sleep
from ..core.schedule import STUCK
from ..points.scope import Scope
from ..strategies.mix import Plan
from ..strategies.profile import Profile
from . import log, modes, outside, preloading, warm_up
from .log import Verdict
from .messages import Report
from .worker import Worker

CRASHED, LEAKED, REPORTED = "crashed", "leaked", "reported by a sanitizer"
_SETTLE_SECONDS = 2.0
_MOST_USES = 500  # of one process, so that what the program keeps cannot pile up


class ForkServer:
    def __init__(self, folder: str, scope: Scope, worker: Worker, profile: Profile) -> None:
        self._folder, self._scope, self._worker, self._profile = folder, scope, worker, profile
        self.schedules_native_code = worker.native is not None
        self.outlasted: dict[str, int] = {}
        self.reuses = False  # run the next schedule in the same process, if this one leaves it clean
        self.uses = 0  # of the process that ran the last schedule
        self.forks: list[Report] = []  # of the last schedule's child processes
        self.records: list[object] = []  # its log, if it had any of those
        self._pid = self._reports = self._plans = -1
        self._functions: tuple[str, ...] = ()  # a process keeps the switch points that it has begun with
        native.adopt_orphans()

    def run(self, plan: Plan, seconds: float | None = None) -> Report:
        """One schedule's report. After `seconds` it counts as stuck; without, that is for the supervisor to say."""
        log.clear()
        self.forks, self.records, logged = [], [], sanitizer_logs.size(self._folder)
        if self._pid > 0 and self.uses < _MOST_USES and plan.loops.functions == self._functions:
            wire.send(self._plans, plan)
        else:
            self.retire()
            self._start(plan)
        self.uses += 1
        in_time = seconds is None or select.select([self._reports], [], [], seconds)[0]
        report: Report | None = wire.receive(self._reports) if in_time else Report(STUCK)
        if report is None or not report.alive:
            report = self._after_the_process(report)
        if not report.verdict and sanitizer_logs.size(self._folder) > logged:
            report = report._replace(verdict=REPORTED)
        for one in (*self.forks, report):
            self._scope.adopt(one.tables)
        if self._worker.lists_imports and report.imported:
            self._worker.lists_imports = False
            preloading.load(report.imported)
        return report

    def warm_up(self) -> None:
        if not self._worker.is_warm:
            self.retire()
            warm_up.run(self._worker)

    def _start(self, plan: Plan) -> None:
        reports, their_reports = os.pipe()
        their_plans, plans = os.pipe() if self.reuses else (-1, -1)
        self._worker.freeze()
        pid = native.bare_fork()
        if pid == 0:
            try:
                os.close(reports)
                if self.reuses:
                    os.close(plans)
                    their_plans = wire.out_of_the_way(their_plans)
                me = threads.current()
                me.pid = me.tid = threading.main_thread()._native_id = os.getpid()  # type: ignore[attr-defined]
                self._worker.serve(plan, self._profile, self.outlasted, wire.out_of_the_way(their_reports), their_plans)
            except BaseException as error:
                modes.fault(error)
            finally:
                _exit(70)
        os.close(their_reports)
        if self.reuses:
            os.close(their_plans)
        self._pid, self._reports, self._plans, self.uses = pid, reports, plans, 0
        self._functions = plan.loops.functions

    def retire(self) -> int:
        """End the worker, if there is one, and return its status."""
        if self._pid < 0:
            return 0
        if self._plans >= 0:
            os.close(self._plans)
        os.close(self._reports)
        pid, self._pid = self._pid, -1
        return os.waitpid(pid, 0)[1]

    def _after_the_process(self, report: Report | None) -> Report:
        if report is not None and report.verdict:
            os.kill(self._pid, _signal.SIGKILL)
        status = self.retire()
        report = report or Report(CRASHED if os.WIFSIGNALED(status) else "exit status" if status else "", forked=True)
        verdict = report.verdict
        if self._end_descendants(0 if verdict else _SETTLE_SECONDS):
            verdict = verdict or LEAKED
        if report.forked:
            records = log.read(self._folder)
            self.forks, self.records = log.only(Report, records), records
            verdict = next((first.text for first in log.only(Verdict, records)), verdict)
        return report._replace(verdict=verdict)

    def _end_descendants(self, patience: float) -> bool:
        """Return whether any had to be killed. Orphans are our children, so no other process can be hit."""
        killed, deadline = False, None
        while True:
            try:
                if os.waitpid(-1, os.WNOHANG)[0]:
                    continue
            except ChildProcessError:
                return killed
            deadline = deadline or real() + patience
            if real() >= deadline:
                for pid in outside.children():
                    # It ends by itself once the others are dead, and removes their semaphores.
                    if not outside.is_resource_tracker(pid) or real() > deadline + _SETTLE_SECONDS:
                        os.kill(pid, _signal.SIGKILL)
                        killed = True
            real_sleep(0.0003)


def _pipe_of(descriptor: int) -> int:
    try:
        status = os.fstat(descriptor)
    except OSError:
        return 0
    return status.st_ino if stat.S_ISFIFO(status.st_mode) else 0


def silence_output() -> None:
    """Also in the copies of those descriptors, such as the one that pytest makes for faulthandler."""
    sys.stdout.flush()
    nowhere, outputs = os.open(os.devnull, os.O_WRONLY), {_pipe_of(1), _pipe_of(2)} - {0}
    copies = [number for number in map(int, os.listdir("/dev/fd")) if _pipe_of(number) in outputs] if outputs else []
    for number in (1, 2, *copies):
        os.dup2(nowhere, number)
    os.close(nowhere)
