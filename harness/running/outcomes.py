"""Decide a run's outcome from how it ended."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace

from ..agent import wire
from ..diagnosis import phrases, pytest_frames
from ..inspection.gathering import frames, gather, records
from ..inspection.journal import Journal
from ..kit.outcome import Outcome
from ..model import libraries
from ..model.evidence import Evidence, Failure, Fate
from ..model.results import FINDINGS, Cause, CauseKind, Result
from ..model.targets import Command, Scenario, Target, is_pytest, runner_of_tests
from . import printed, sanitizers, stuck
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
    by_status = isinstance(target, Command) and not explored
    failures = _failures(journal, pid, ending.exit_status, speaks_for_itself=by_status)
    result = replace(
        result,
        seconds=ending.seconds,
        exit_status=ending.exit_status,
        evidence=ending.evidence or result.evidence,
        failures=(*result.failures, *failures),  # the reports of sanitizers come first
        failed_tests=_tests(journal, "failed", "running"),
        skipped_tests=_tests(journal, "skipped"),
        passed_tests=_tests(journal, "passed"),
    )
    result = _with_gaps(_with_outcome(result, target, journal, pid), journal)
    return _without_pytest(result) if is_pytest(target) else result


def led_by_a_childs_exception(result: Result, journal: Journal, pid: int) -> Result:
    """A parent's check of an exit code says little. A replay does not record what children raise when all is well."""
    raised = [log.last_exception for child, log in journal.processes.items() if child != pid and log.last_exception]
    own = min((one.time for one in journal.exceptions if journal.is_same_program(one.pid, pid)), default=math.inf)
    earlier = [one for one in raised if one.outcome == Outcome.FAILED and one.time < own]
    if result.outcome is not Outcome.FAILED or not earlier:
        return result
    failure = records.failure(min(earlier, key=lambda one: one.time))
    others = [one for one in result.failures if one.headline != failure.headline]  # The parent may raise it again.
    return replace(result, failures=(failure, *others), message=failure.headline)


def _with_gaps(result: Result, journal: Journal) -> Result:
    """Say what the agents could not record. If that may have been a failure, the run has not passed."""
    gaps = {kind: f"Not recorded: {text}." for kind in wire.GAPS if (text := journal.gap(kind))}
    result = replace(result, evidence=replace(result.evidence, notes=(*result.evidence.notes, *gaps.values())))
    if wire.OUTCOME in gaps and result.outcome not in FINDINGS:
        return replace(result, outcome=Outcome.ERROR, message=f"The outcome is not known. {gaps[wire.OUTCOME]}")
    return result


def _without_pytest(result: Result) -> Result:
    failures = tuple(replace(one, frames=pytest_frames.without_pytest(one.frames)) for one in result.failures)
    return replace(result, failures=failures, evidence=pytest_frames.trim(result.evidence))


def _with_outcome(result: Result, target: Target, journal: Journal, pid: int) -> Result:
    status = result.exit_status
    if message := (
        _first_failure(result, Outcome.ERROR)
        or _trouble_of_pytest(result, target, journal)
        or _could_not_test(result, target, journal)
        or _worker_could_not_start(result, journal, pid)
        or _could_not_start(result, target, journal, pid)
    ):
        return replace(result, outcome=Outcome.ERROR, message=message)
    if status is None:
        judged = stuck.judge(result, result.evidence)
        if judged.cause and _waits_for_a_worker_that_could_not_run(judged.cause, result.evidence, journal):
            return replace(result, outcome=Outcome.ERROR, message=judged.cause.summary)
        return judged
    if status < 0:
        evidence = gather.of_crash(pid, -status, target.label, journal, result.stderr.text())
        if any(libraries.is_our_fault(thread.native_frames) for thread in evidence.processes[0].threads):
            return replace(result, outcome=Outcome.ERROR, message=libraries.OUR_LIBRARY_CRASHED, evidence=evidence)
        message = f"Killed by {records.signal_name(-status)}."
        return replace(result, outcome=Outcome.CRASHED, message=message, evidence=evidence)
    outcome, message = _after_an_exit(result, target, journal, pid)
    return replace(result, outcome=outcome, message=message)


def _after_an_exit(result: Result, target: Target, journal: Journal, pid: int) -> tuple[Outcome, str]:
    if message := _first_failure(result, Outcome.FAILED):
        return Outcome.FAILED, message
    if _status_is_a_failure(result, journal, pid):
        return Outcome.FAILED, f"Exit status {result.exit_status}."
    if message := _first_failure(result, Outcome.LEAKED):
        return Outcome.LEAKED, message.partition(": ")[2] or message
    if survivors := result.evidence.processes:
        names = phrases.listed([f"process {process.pid}{_start_of(process.pid, journal)}" for process in survivors])
        return Outcome.LEAKED, f"The target succeeded, but left {names} running."
    if message := _first_failure(result, Outcome.SKIPPED):
        return Outcome.SKIPPED, message.partition(": ")[2] or message
    if _only_skipped_tests(result) or printed.all_skipped(*_output_of_tests(result, target, journal)):
        return Outcome.SKIPPED, "Every test was skipped, or failed as expected."
    return Outcome.PASSED, ""


def _first_failure(result: Result, outcome: Outcome) -> str:
    return next((failure.headline for failure in result.failures if failure.outcome == outcome), "")


def _only_skipped_tests(result: Result) -> bool:
    return bool(result.skipped_tests) and not result.passed_tests and not result.failed_tests


def _status_is_a_failure(result: Result, journal: Journal, pid: int) -> bool:
    if result.exit_status == _NO_TESTS:  # some releases of unittest do not count a skipped test
        return not _only_skipped_tests(result)
    if result.exit_status == 1:  # a leak or a skip that ends the main thread gives this status too
        return not any(record.pid == pid and record.main for record in journal.exceptions)
    return result.exit_status != 0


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
    dead = _dead_workers(cause, evidence)
    endings = [((one.pid, one.thread), one) for one in journal.exceptions]
    endings += [((pid, ""), log.last_exception) for pid, log in journal.processes.items() if log.last_exception]
    return {record.outcome for who, record in endings if who in dead} == {Outcome.ERROR.value}


def _dead_workers(cause: Cause, evidence: Evidence) -> set[tuple[int, str]]:
    """The pid and the name of each dead thread that is awaited. Failing that, each dead process, with no name."""
    waits = [one.wait for process in evidence.processes for one in process.threads if one.tid in cause.threads]
    awaited = [party for wait in filter(None, waits) for party in filter(None, (*wait.gone, wait.holder))]
    threads = {(party.pid, party.name) for party in awaited if party.fate is Fate.ENDED and party.ending}
    return threads or {(ended.party.pid, "") for ended in evidence.ended if ended.worker}


def _tests(journal: Journal, *states: str) -> tuple[str, ...]:
    return tuple(name for name, record in journal.test_records.items() if record.state in states)


def _output_of_tests(result: Result, target: Target, journal: Journal) -> tuple[str, str]:
    """Only where the agent has not reported on them."""
    if journal.test_records or not runner_of_tests(target):
        return "", ""
    return result.stdout.text(), result.stderr.text()


def _trouble_of_pytest(result: Result, target: Target, journal: Journal) -> str:
    status = result.exit_status
    if not is_pytest(target) or status not in _PYTEST_TROUBLE:
        return ""
    if status == 2 and _tests(journal, "failed"):  # xdist ends so after --exitfirst, where pytest alone gives 1
        return _lack_in_a_test(result, target, journal)
    return f"pytest {_PYTEST_TROUBLE[status]} (exit status {status})."


def _could_not_test(result: Result, target: Target, journal: Journal) -> str:
    status, runner = result.exit_status, runner_of_tests(target)
    begun = any(one.topic == "tests_begun" for one in journal.messages)
    if status in (0, _NO_TESTS) and begun and not journal.test_records:
        return f"{runner} found no tests."
    if status == 0 and not result.failures and (unfinished := _tests(journal, "running")):
        return f"{runner} exited with status 0 in the middle of {unfinished[0]}, so that test has no result."
    return _lack_in_a_test(result, target, journal) if status == 1 else ""


def _lack_in_a_test(result: Result, target: Target, journal: Journal) -> str:
    lacks = (record.obstacle for record in journal.test_records.values() if record.obstacle)
    return next(lacks, "") or printed.lack_in_a_test(*_output_of_tests(result, target, journal))


def _worker_could_not_start(result: Result, journal: Journal, pid: int) -> str:
    """Its parent then fails, or waits for it for ever."""
    if result.exit_status == 0:
        return ""
    for worker, log in list(journal.processes.items()):
        last = log.last_exception
        if last and last.outcome == Outcome.ERROR and worker != pid and journal.is_same_program(worker, pid):
            return f"In process {worker}: {last.summary}"
    return ""


def _could_not_start(result: Result, target: Target, journal: Journal, pid: int) -> str:
    status, stderr, has_agent = result.exit_status, result.stderr.text(), journal.of(pid).has_agent
    if not status or journal.test_records or not all(map(sanitizers.is_report, result.failures)):  # it did start
        return ""
    if isinstance(target, Command) and _program_is_missing(target, status, stderr, has_agent=has_agent):
        return printed.last_line(stderr)
    if isinstance(target, Scenario) and not has_agent:
        return f"The harness's agent, which runs a scenario, could not start in this build: {printed.last_line(stderr)}"
    if status == 1 and not has_agent and _died_of_a_lack(stderr, journal):
        return printed.last_line(stderr)
    return ""


def _program_is_missing(command: Command, status: int, stderr: str, *, has_agent: bool) -> bool:
    if status in (126, 127):
        return printed.cannot_execute(stderr)
    name = printed.program_not_found(stderr)
    return bool(name) and status in (1, 2) and (name in command.label or not has_agent)


def _died_of_a_lack(stderr: str, journal: Journal) -> bool:
    """A wrapper such as a shell has no agent, but the Python whose traceback it ends with may have had one."""
    last_line = printed.last_line(stderr)
    recorded = [one.outcome for one in journal.exceptions if one.main and one.summary.endswith(last_line)]
    return recorded[-1] == Outcome.ERROR if recorded else printed.died_of_a_lack(stderr)
