"""Decide a run's outcome from how it ended."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from ..agent import wire
from ..diagnosis import causes, obstacles, phrases
from ..inspection.gathering import frames, gather, records
from ..inspection.journal import Journal
from ..kit.outcome import Outcome
from ..model.evidence import Evidence, Failure, Fate
from ..model.results import FINDINGS, Cause, CauseKind, Result
from ..model.targets import Command, Target, is_pytest, runner_of_tests
from . import printed, sanitizers
from .watch import Ending

_PYTEST_TROUBLE = {
    2: "was interrupted, or could not collect the tests",
    3: "had an internal error",
    4: "was used wrongly",
    5: "found no tests",
}
_NO_TESTS = 5  # unittest's exit status too, since 3.12
_MOST_FAILURES = 20  # of each outcome


def judge(
    result: Result, target: Target, ending: Ending, journal: Journal, pid: int, *, explored: bool = False
) -> Result:
    result = _judge(result, target, ending, journal, pid, explored=explored)
    gaps = {kind: f"Not recorded: {text}." for kind in wire.GAPS if (text := journal.gap(kind))}
    result = replace(result, evidence=replace(result.evidence, notes=(*result.evidence.notes, *gaps.values())))
    if wire.OUTCOME in gaps and result.outcome not in FINDINGS:
        return replace(result, outcome=Outcome.ERROR, message=f"The outcome is not known. {gaps[wire.OUTCOME]}")
    return result


def _judge(result: Result, target: Target, ending: Ending, journal: Journal, pid: int, *, explored: bool) -> Result:
    status = ending.exit_status
    failures = _failures(journal, pid, status, speaks_for_itself=isinstance(target, Command) and not explored)
    failures = (*result.failures, *failures)  # the reports of sanitizers come first
    result = replace(result, seconds=ending.seconds, exit_status=status, failures=failures)
    result = replace(result, evidence=ending.evidence or result.evidence)
    result = replace(
        result,
        failed_tests=_tests(journal, "failed", "running"),
        skipped_tests=_tests(journal, "skipped"),
        passed_tests=_tests(journal, "passed"),
    )

    def ended(outcome: Outcome, message: str) -> Result:
        return replace(result, outcome=outcome, message=message)

    def first(outcome: Outcome) -> str:
        return next((failure.summary.partition("\n")[0] for failure in failures if failure.outcome == outcome), "")

    if (
        message := first(Outcome.ERROR)
        or _could_not_test(result, target, journal)
        or _could_not_start(result, target, journal, pid)
    ):
        return ended(Outcome.ERROR, message)
    if status is not None and status < 0:
        evidence = gather.of_crash(pid, target.label, journal, result.stderr.text())
        return replace(ended(Outcome.CRASHED, f"Killed by {records.signal_name(-status)}."), evidence=evidence)
    if status is None:
        outcome = Outcome.HUNG if result.evidence.proven else Outcome.TIMED_OUT
        cause = causes.diagnose(result.evidence)
        if _waits_for_a_worker_that_could_not_run(cause, result.evidence, journal):
            return ended(Outcome.ERROR, cause.summary)
        return replace(ended(outcome, obstacles.explain(result.evidence)), cause=cause)
    if message := first(Outcome.FAILED):
        return ended(Outcome.FAILED, message)
    none_passed = bool(result.skipped_tests) and not result.passed_tests and not result.failed_tests
    if status == _NO_TESTS and none_passed:  # some releases of unittest do not count a skipped test
        status = 0
    # A leak or a skip that ends the main thread makes the exit status 1, which is then no failure of its own.
    if status and not (status == 1 and any(record.pid == pid and record.main for record in journal.exceptions)):
        return ended(Outcome.FAILED, f"Exit status {status}.")
    if message := first(Outcome.LEAKED):
        return ended(Outcome.LEAKED, message.partition(": ")[2] or message)
    if survivors := result.evidence.processes:
        names = phrases.listed([f"process {process.pid}{_start_of(process.pid, journal)}" for process in survivors])
        return ended(Outcome.LEAKED, f"The target succeeded, but left {names} running.")
    if message := first(Outcome.SKIPPED):
        return ended(Outcome.SKIPPED, message.partition(": ")[2] or message)
    if none_passed or printed.all_skipped(*_output_of_tests(result, target, journal)):
        return ended(Outcome.SKIPPED, "Every test was skipped, or failed as expected.")
    return ended(Outcome.PASSED, "")


def _start_of(pid: int, journal: Journal) -> str:
    origin = journal.of(pid).origin
    frame = phrases.users_frame(frames.stack(origin.stack)) if origin else None
    return f" (started at {phrases.where(frame)} in {frame.function})" if frame else ""


def _failures(journal: Journal, pid: int, status: int | None, *, speaks_for_itself: bool) -> tuple[Failure, ...]:
    """Uncaught exceptions in the target and its forks. Another program's are its parent's business."""
    # in_threads raises once all its threads have ended. If they never do, the exception may be the very reason.
    held = journal.held.values() if status is None else ()
    found = [record for record in (*journal.exceptions, *held) if journal.is_same_program(record.pid, pid)]
    if speaks_for_itself:  # a command does, through its exit status; a test runner survives exceptions by design
        found = [record for record in found if record.pid == pid and record.main and status]
    counts: Counter[str] = Counter()
    kept = []
    for record in found:
        counts[record.outcome] += 1
        if counts[record.outcome] <= _MOST_FAILURES or record is found[-1]:
            kept.append(records.failure(record))
    return tuple(kept)


def _waits_for_a_worker_that_could_not_run(cause: Cause, evidence: Evidence, journal: Journal) -> bool:
    if cause.kind not in (CauseKind.WORKER_EXITED, CauseKind.OWNER_EXITED):
        return False
    waits = [one.wait for process in evidence.processes for one in process.threads if one.tid in cause.threads]
    awaited = [party for wait in waits if wait for party in (*wait.gone, wait.holder) if party]
    dead = {(party.pid, party.name) for party in awaited if party.fate is Fate.ENDED and party.ending}
    dead |= {(ended.party.pid, "") for ended in evidence.ended if ended.worker and not dead}
    endings = [((one.pid, one.thread), one) for one in journal.exceptions]
    endings += [((pid, ""), log.last_exception) for pid, log in journal.processes.items() if log.last_exception]
    return {record.outcome for who, record in endings if who in dead} == {Outcome.ERROR.value}


def _tests(journal: Journal, *states: str) -> tuple[str, ...]:
    return tuple(name for name, record in journal.test_records.items() if record.state in states)


def _output_of_tests(result: Result, target: Target, journal: Journal) -> tuple[str, str]:
    """Only where the agent has not reported on them."""
    if journal.test_records or not runner_of_tests(target):
        return "", ""
    return result.stdout.text(), result.stderr.text()


def _could_not_test(result: Result, target: Target, journal: Journal) -> str:
    status, runner = result.exit_status, runner_of_tests(target)
    if is_pytest(target) and status == 2 and _tests(journal, "failed"):  # how xdist ends after --exitfirst
        status = 1
    if is_pytest(target) and status in _PYTEST_TROUBLE:
        return f"pytest {_PYTEST_TROUBLE[status]} (exit status {status})."
    begun = any(one.topic == "tests_begun" for one in journal.messages)
    if status in (0, _NO_TESTS) and begun and not journal.test_records:
        return f"{runner} found no tests."
    if status == 0 and not result.failures and (unfinished := _tests(journal, "running")):
        return f"{runner} exited with status 0 in the middle of {unfinished[0]}, so that test has no result."
    if status != 1:
        return ""
    lacks = (record.obstacle for record in journal.test_records.values() if record.obstacle)
    return next(lacks, "") or printed.lack_in_a_test(*_output_of_tests(result, target, journal))


def _could_not_start(result: Result, target: Target, journal: Journal, pid: int) -> str:
    status, stderr, has_agent = result.exit_status, result.stderr.text(), journal.of(pid).has_agent
    for worker, log in list(journal.processes.items()) if status != 0 else ():
        last = log.last_exception  # its parent then fails, or waits for it for ever
        if last and last.outcome == Outcome.ERROR and worker != pid and journal.is_same_program(worker, pid):
            return f"In process {worker}: {last.summary}"
    if not status or journal.test_records or not all(map(sanitizers.is_report, result.failures)):  # it did start
        return ""
    last_line = printed.last_line(stderr)
    if isinstance(target, Command):
        name = printed.program_not_found(stderr)
        if name and status in (1, 2) and (name in target.label or not has_agent):
            return last_line
        if status in (126, 127) and printed.cannot_execute(stderr):
            return last_line
    if status != 1 or has_agent or not last_line:
        return ""
    # A wrapper such as a shell has no agent, but the Python whose traceback it ends with may have had one.
    recorded = [one.outcome for one in journal.exceptions if one.main and one.summary.endswith(last_line)]
    return last_line if (recorded[-1] == Outcome.ERROR if recorded else printed.died_of_a_lack(stderr)) else ""
