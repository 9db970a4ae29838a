"""The facts that /proc does not show: a socket's timeout, a file that raises signals, and a pending alarm."""

from __future__ import annotations

import signal
import time
from collections.abc import Iterator

from ..journal import Journal
from ..linux import alarms, calls, procfs, ptrace
from ..linux.descriptors import Descriptors
from ..linux.file_settings import Question
from . import unawaited
from .attempt import Attempt, Refused
from .beside import Beside
from .wakers import may_run


class Probing:
    def __init__(self, journal: Journal, beside: Beside) -> None:
        self._journal, self._beside = journal, beside
        self._timed_sockets: set[int] = set()  # by inode. Asking again would start their timeouts again, for ever.

    def require_plain_files(self, attempt: Attempt, descriptors: Descriptors) -> None:
        sample = attempt.sample
        questions = [
            Question(file, sample.processes[file.pid][0], about_timeout=False)
            for file in unawaited.signalling_files(sample, descriptors)
        ]
        for thread in attempt.sleepers():
            if thread.call and thread.call.name in (*calls.READS, *calls.WRITES):
                file = descriptors.files[thread.pid].get(calls.as_int(thread.call.args[0]))
                if file and file.kind == "socket":
                    questions.append(Question(file, thread, about_timeout=True))
        for question in questions:
            answer = question.answer_from_a_copy()
            if answer or (answer is None and question.about_timeout and question.file.inode in self._timed_sockets):
                raise Refused(question.thread, question.if_so)
            if answer is None:
                attempt.questions.append(question)

    def require_no_alarm(self, attempt: Attempt) -> None:
        """The last step, because it is the only one that touches the tree."""
        self._journal.catch_up()
        if attempt.tree.foreign and not attempt.questions and alarms.none_on_this_machine():
            attempt.require_unchanged()
            return
        probes: list[ptrace.Probe] = []
        untraced, hung = [], False
        try:
            for thread in sorted(self._threads_to_stop(attempt), key=ptrace.disturbance):
                if ptrace.disturbance(thread) >= ptrace.NOTICED:  # an alarm may have fired just before it was asked for
                    attempt.require_unchanged({probe.thread.tid for probe in probes})
                if not self._stop_and_ask(thread, attempt, probes):
                    untraced.append(thread)
            if unasked := [thread for thread in untraced if not self._agent_denies_an_alarm(thread.pid, attempt)]:
                _require_unheeded(unasked, attempt)
            attempt.require_unchanged({probe.thread.tid for probe in probes})
            hung = True
        finally:
            for probe in probes:
                probe.release(hung=hung)

    def _threads_to_stop(self, attempt: Attempt) -> Iterator[procfs.ThreadState]:
        """In each process that has not answered yet, the one that a stop disturbs least."""
        for pid, threads in attempt.sample.processes.items():
            if self._journal.of(pid).alarm_until > time.monotonic():
                raise Refused(threads[0], "has an alarm pending")
            if pid in attempt.asked:
                continue
            asleep = [thread for thread in threads if thread.call is not None]
            if not asleep:
                raise procfs.Changing
            chosen = min(asleep, key=lambda thread: (thread.tid in attempt.vouched, ptrace.disturbance(thread)))
            if attempt.tree.foreign and ptrace.disturbance(chosen) >= ptrace.NOTICED:
                raise Refused(chosen, "may have an alarm pending, and asking would cut its call short")
            yield chosen

    def _stop_and_ask(self, thread: procfs.ThreadState, attempt: Attempt, probes: list[ptrace.Probe]) -> bool:
        """False if it cannot be traced. Otherwise its probe is added, for the caller to release."""
        questions = [question for question in attempt.questions if question.thread.pid == thread.pid]
        try:
            probes.append(ptrace.Probe(thread))
        except ptrace.Denied as denial:
            self._require_that_only_an_end_is_unknown(thread, questions, str(denial))
            return False
        self._ask(probes[-1], questions)
        return True

    def _ask(self, probe: ptrace.Probe, questions: list[Question]) -> None:
        probe.stop()
        timed = [one for one in questions if one.about_timeout and one.put_to(probe, one.file.number)]
        self._timed_sockets.update(one.file.inode for one in timed)
        for question in questions:
            if question in timed or (not question.about_timeout and question.put_to(probe, question.file.number)):
                raise Refused(question.thread, question.if_so)
        if probe.has_alarm():
            raise Refused(probe.thread, "has an alarm pending")

    def _require_that_only_an_end_is_unknown(
        self, thread: procfs.ThreadState, questions: list[Question], denial: str
    ) -> None:
        """For a process that cannot be traced. An alarm that has no handler can do nothing but end it."""
        if questions:
            reason = f"{questions[0].if_unknown}, and cannot be asked: {denial}, and so is pidfd_getfd"
            raise Refused(questions[0].thread, reason) from None
        if thread.catches(signal.SIGALRM):
            raise Refused(thread, f"may have an alarm pending, and cannot be asked: {denial}") from None

    def _agent_denies_an_alarm(self, pid: int, attempt: Attempt) -> bool:
        woken = self._beside.ask_process(attempt.sample.processes[pid][:1], {})
        if woken:
            attempt.woken.add(woken)
        return bool(woken)


def _require_unheeded(unasked: list[procfs.ThreadState], attempt: Attempt) -> None:
    """With no handler, an alarm could only end these processes. That is harmless if the others would sleep on."""
    mortal, sample = {thread.pid for thread in unasked}, attempt.sample
    is_the_target = next(iter(sample.processes)) in mortal
    others = {t: unawaited.with_signals(t, one, sample) for t, one in attempt.wakers.items() if t.pid not in mortal}
    if is_the_target or may_run(others, ending=mortal):
        raise Refused(unasked[0], "may have an alarm pending, and cannot be asked without ptrace; see `harness doctor`")
