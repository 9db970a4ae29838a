"""The watcher process: prove a hang or see a deadline pass, save the evidence, and get pytest going again."""

from __future__ import annotations

import json
import math
import os
import shutil
import signal
import sys
import traceback
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from ..agent import wire
from ..inspection.linux import ptrace
from ..inspection.proof.prover import Proof
from ..model.evidence import Obstacle
from . import messages
from .descendants import Descendants, end_pytest, threads_of
from .exit_poller import ExitPoller
from .messages import EXIT, INTERRUPTIBLE, Channel, Finding, Notice, Phase, Setup, now
from .proving import PytestProver
from .pytest_journal import PytestJournal
from .shared_page import NOTICE_COUNT
from .signals import Signals, unfinished
from .unproven import Unproven

if TYPE_CHECKING:
    from .findings import Examiner

_PAUSE_SECONDS, _SHORTEST_PAUSE_SECONDS = 0.04, 0.005
_ANSWER_SECONDS = 1.0
_SHORTEST_GRACE, _LONGEST_GRACE = 3.0, 30.0  # for native code to return, or for `finally` blocks to finish
# A test may hang again on its way out, or swallow the exception, so it is interrupted several times.
_MOST_TRIES, _TRIES_PER_GRACE = 24, 8  # waiting out a whole grace period counts as several
_BETWEEN_STEPS_SECONDS = 30.0  # on top of the deadline, where overrunning it would cost the whole process
_ENDED = "\n\nIt could not be interrupted, so the harness ended the process."


@dataclass
class _Rescue:
    """The attempts to get one step to end."""

    serial: int
    finding: Finding | None  # none for an exit that only the threads of reported hangs block
    until: float = 0.0
    answered: bool = False
    processes_ended: bool = False  # its processes were ended, although pytest had not answered
    tries_left: int = _MOST_TRIES


class Watcher:
    def __init__(self, setup: Setup, *, is_successor: bool) -> None:
        self._setup, self._poller = setup, ExitPoller(setup)
        self._journal = PytestJournal(setup.folder, setup.pid)
        self._descendants = Descendants(self._journal, setup.tree_id, os.getpid())
        self._prover = PytestProver(setup, self._journal, self._descendants, is_successor=is_successor)
        self._signals = Signals(setup)
        self._unproven = Unproven(setup, self._journal, self._prover, lambda: self._examiner)
        self._rescue: _Rescue | None = None
        self._debugged = 0  # the serial of a step that a debugger has taken over
        self._next_look_at_exit = math.inf
        self._notices = os.path.join(setup.folder, messages.NOTICES)
        if is_successor:
            self._take_over()

    def _take_over(self) -> None:
        """pytest may be waiting for what the dead watcher had begun."""
        with suppress(FileNotFoundError), open(self._notices, "rb") as file:
            said = messages.read_notices(file)
            self._say(Notice.TOOK_OVER)
            with suppress(OSError):
                os.write(2, b"\nharness: the watcher died. Deadlines still hold, but no more hangs are proven.\n")
            self._journal.catch_up()
            self._journal.requests = [one for one in self._journal.requests if (Notice.ENDED, one.number) not in said]
            for kind, serial in said:
                if kind is Notice.CLAIM and (Notice.FINDING, serial) not in said:
                    self._say(Notice.FINDING, serial)
            if (Notice.ENDING, 0) in said and self._poller.wait(0):
                end_pytest(self._setup.pid, 1)

    @cached_property
    def _examiner(self) -> Examiner:
        from .findings import Examiner  # most runs never need the diagnosis

        return Examiner(self._journal, self._descendants)

    def run(self) -> None:
        pause = 0.0
        while self._poller.wait(pause):
            before = self._journal.phase
            self._catch_up()
            phase = self._journal.phase
            if self._signals.want_a_look() and not self._answer_the_signal(phase):
                break
            if self._rescue and phase.serial not in (0, self._rescue.serial):
                self._rescue = None
            pause = self._look(phase) if phase.step and phase.serial == before.serial != self._debugged else 0.0
            pause = _SHORTEST_PAUSE_SECONDS if self._rescue else max(pause, _PAUSE_SECONDS)
            if phase.deadline > now():
                pause = min(pause, max(phase.deadline - now(), _SHORTEST_PAUSE_SECONDS))
        if not self._poller.pytest_is_gone:
            end_pytest(self._setup.pid, 1)
        self._descendants.pytest_is_gone = True
        self._tell_of_a_crash()
        self._descendants.end_all(services=True)
        shutil.rmtree(self._setup.folder, ignore_errors=True)

    def _tell_of_a_crash(self) -> None:
        """pytest's own faulthandler has printed the Python stacks."""
        folder, pid = self._setup.folder, self._setup.pid
        if not os.path.exists(os.path.join(folder, wire.CRASH.format(pid=pid))):
            return
        from ..inspection.native import crashes
        from ..reporting import plain, text

        if crash := crashes.read(folder, pid):
            lines = text.native_lines(crash.frames, 10, or_folded=True)
            message = "\n".join([f"\nharness: thread {crash.tid} of process {pid} has crashed in:", *lines, ""])
            with suppress(OSError):
                os.write(2, plain.for_terminal(message).encode(errors="replace"))

    def _answer_the_signal(self, phase: Phase) -> bool:
        """Whether pytest goes on, as it does after Ctrl-C."""
        setup, signals = self._setup, self._signals
        if terminated := signals.is_terminated:
            self._say(Notice.ENDING)
        failure = self._unproven.interrupted(phase, paused=signals.is_paused)
        if terminated:  # it must stand still while its processes end
            self._interrupt(_Rescue(phase.serial, None), 0)
        signals.leave(failure)
        if not terminated:
            self._say(Notice.LOOKED, signals.answered)
            return True
        try:
            if setup.channel:  # a controller that is about to die must not see a crash, and start another worker
                self._poller.wait(_LONGEST_GRACE if signals.is_controller_terminated else 0)
            elif self._journal.session:
                from . import final_report

                final_report.deliver_unfinished(setup, self._journal.session, unfinished(setup.folder))
            self._descendants.end_all(services=False)
        finally:
            self._say(Notice.DIE)
            if self._poller.wait(_ANSWER_SECONDS):
                end_pytest(setup.pid, 128 + signal.SIGTERM)
                self._poller.wait(_ANSWER_SECONDS)
        return False

    def _catch_up(self) -> None:
        self._journal.catch_up()
        self._descendants.keep_track()
        while self._journal.requests:
            request = self._journal.requests.pop(0)
            self._descendants.end(request.owners, request.spared)
            self._say(Notice.ENDED, request.number)
            if self._rescue:
                self._rescue.answered, self._rescue.until = True, now() + self._grace()

    def _say(self, kind: Notice, number: int = 0, finding: Finding | None = None) -> None:
        with open(self._notices, "a") as file:
            file.write(json.dumps([kind, number, finding]) + "\n")
        self._journal.page.numbers[NOTICE_COUNT] += 1

    def _grace(self) -> float:
        return min(max(self._journal.phase.limit, _SHORTEST_GRACE), _LONGEST_GRACE)

    def _look(self, phase: Phase) -> float:
        with self._unproven.standstill.excusing():
            verdict, pause = self._prover.attempt(phase)
        proven = isinstance(verdict, Proof) and self._setup.pid in verdict.sample.processes
        self._catch_up()
        if self._journal.phase != phase or (isinstance(verdict, Proof) and not proven):
            return 0.0
        late = _is_late(phase)
        if self._rescue:
            if proven or now() > self._rescue.until:
                self._interrupt_again(phase, self._rescue, proven=proven)
        elif proven or late:
            self._examine(phase, verdict)
        elif phase.step == EXIT:
            self._look_at_the_exit(phase, verdict)
        if isinstance(verdict, Obstacle) and not (self._rescue or late):
            self._unproven.note(phase, verdict)
        return pause

    def _look_at_the_exit(self, phase: Phase, verdict: Proof | Obstacle) -> None:
        """A thread that a test left spinning or polling allows no proof, and there may be no deadline."""
        if now() > max(self._next_look_at_exit, phase.subject.began + 1):
            self._next_look_at_exit = now() + _SHORTEST_GRACE
            if self._examiner.waits_only_for_earlier_hangs(self._examiner.gather(phase, self._prover.tree, verdict)):
                self._begin_rescue(phase, None)

    def _examine(self, phase: Phase, verdict: Proof | Obstacle) -> None:
        seconds = now() - phase.subject.began
        self._say(Notice.CLAIM, phase.serial)
        self._journal.catch_up()
        traced = not phase.subject.despite_debugger and any(one.traced for one in threads_of(self._setup.pid))
        if self._journal.phase.serial != phase.serial or traced:
            self._debugged = phase.serial
            return self._say(Notice.FINDING, phase.serial)
        from . import findings

        try:
            evidence = self._examiner.gather(phase, self._prover.tree, verdict)
            if not evidence.proven and not phase.subject.despite_debugger and findings.is_in_a_debugger(evidence):
                self._debugged = phase.serial
                return self._say(Notice.FINDING, phase.serial)
            is_reported = phase.step == EXIT and self._examiner.waits_only_for_earlier_hangs(evidence)
            result = None if is_reported else self._examiner.judge(phase, self._prover.tree, evidence, seconds)
            finding = findings.for_pytest(result) if result else None
        except Exception:
            finding = findings.for_pytest(findings.own_fault(phase, seconds))
        self._next_look_at_exit = now() if self._examiner.abandoned else math.inf
        self._begin_rescue(phase, finding)

    def _begin_rescue(self, phase: Phase, finding: Finding | None) -> None:
        self._rescue = _Rescue(phase.serial, finding)
        if phase.step not in (*INTERRUPTIBLE, EXIT):
            return self._give_up(phase, finding)
        if phase.step == EXIT and finding:
            self._report(phase, finding)
        self._say(Notice.FINDING, phase.serial, finding)
        self._interrupt(self._rescue, _ANSWER_SECONDS)
        if phase.step == EXIT:
            self._descendants.end_all(services=False)

    def _interrupt(self, rescue: _Rescue, seconds: float) -> None:
        rescue.answered, rescue.until = False, now() + seconds
        threads = threads_of(self._setup.pid)
        if not threads:
            with suppress(ProcessLookupError):
                os.kill(self._setup.pid, wire.INTERRUPT_SIGNAL)
        elif threads[0].handles(wire.INTERRUPT_SIGNAL):  # without its handler, the signal would kill
            ptrace.signal_thread(threads[0], wire.INTERRUPT_SIGNAL)

    def _interrupt_again(self, phase: Phase, rescue: _Rescue, *, proven: bool) -> None:
        rescue.tries_left -= 1 if proven or not rescue.answered else _TRIES_PER_GRACE
        if rescue.tries_left <= 0 or (rescue.processes_ended and not rescue.answered):
            return self._give_up(phase, rescue.finding)
        rescue.processes_ended = not rescue.answered
        self._interrupt(rescue, self._grace() if rescue.processes_ended else _ANSWER_SECONDS)
        if rescue.processes_ended:  # native code, such as that of os.system, may return once its child is dead
            self._descendants.end((phase.owner, *phase.subject.test_owners))

    def _give_up(self, phase: Phase, finding: Finding | None) -> None:
        self._say(Notice.ENDING)
        try:
            if phase.step != EXIT and finding:
                self._report(phase, finding._replace(text=finding.text + _ENDED))
            if not self._setup.channel:  # whoever waits for pytest must find nothing left; a controller waits for us
                self._descendants.end_all(services=False)
        finally:
            end_pytest(self._setup.pid, phase.subject.status or int(finding is not None))
            self._debugged = phase.serial

    def _report(self, phase: Phase, finding: Finding) -> None:
        from . import final_report  # it needs pytest

        final_report.deliver(self._setup, self._journal.session, phase, finding)


def _is_late(phase: Phase) -> bool:
    slack = 0.0 if phase.step in (*INTERRUPTIBLE, EXIT) else _BETWEEN_STEPS_SECONDS
    return 0 < phase.deadline < now() - slack


def main() -> None:
    setup = Setup(*json.loads(sys.argv[1]))
    setup = setup._replace(channel=setup.channel and Channel(*setup.channel))
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # CI may send it to every process, and ours must outlive pytest
    try:
        Watcher(setup, is_successor=messages.SUCCESSOR_VARIABLE in os.environ).run()
    except Exception:
        print(f"harness: the watcher failed; please report this.\n{traceback.format_exc()}", file=sys.stderr)
        os._exit(1)
    os._exit(0)
