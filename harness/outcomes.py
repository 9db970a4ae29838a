"""Decide a run's outcome from how it ended."""

from __future__ import annotations

import re
from dataclasses import replace

from .agent import protocol
from .diagnosis import causes, obstacles, phrases
from .evidence import Failure
from .inspection import gathering, records
from .inspection.journal import Journal
from .kit.outcome import Outcome
from .results import CauseKind, Result
from .supervisor.watch import Ending
from .targets import Command, Target, is_pytest

_PYTEST_TROUBLE = {
    2: "was interrupted, or could not collect the tests",
    3: "had an internal error",
    4: "was used wrongly",
    5: "found no tests",
}
# The last line of a traceback, for interpreters that have no agent to say more.
_CANNOT_START = re.compile(
    r"(ModuleNotFoundError|ImportError|SyntaxError|IndentationError|TabError): .*"
    r"|OSError: .*(cannot open shared object file|undefined symbol).*"
)
# A test runner catches the exception. For unittest, and for a pytest without an agent, only the output tells.
_MISSING_IN_A_TEST = re.compile(rf"^(?:E +)?({protocol.MISSING_IMPORT})", re.MULTILINE)
_ALL_SKIPPED = re.compile(
    r"^(=+ )?\d+ skipped(, \d+ (deselected|warnings?))* in [\d.]+s|^Ran (\d+) tests? in .*\s+OK \(skipped=\4\)",
    re.MULTILINE,
)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# What a shell, `env` or the dynamic loader says.
_CANNOT_EXECUTE = re.compile(r"not found|No such file|Permission denied|cannot execute|symbol lookup error")


def judge(
    result: Result, target: Target, ending: Ending, journal: Journal, pid: int, *, explored: bool = False
) -> Result:
    status = ending.exit_status
    failures = _failures(journal, pid, status, speaks_for_itself=isinstance(target, Command) and not explored)
    result = replace(result, seconds=ending.seconds, exit_status=status, failures=failures)
    result = replace(result, evidence=ending.evidence or result.evidence)
    result = replace(
        result, failed_tests=_tests(journal, "failed", "running"), skipped_tests=_tests(journal, "skipped")
    )

    def ended(outcome: Outcome, message: str) -> Result:
        return replace(result, outcome=outcome, message=message)

    def first(outcome: Outcome) -> str:
        return next((failure.summary.partition("\n")[0] for failure in failures if failure.outcome == outcome), "")

    if message := first(Outcome.ERROR) or _could_not_start(result, target, journal, pid):
        return ended(Outcome.ERROR, message)
    if status is not None and status < 0:
        evidence = gathering.of_crash(pid, target.label, journal, result.stderr.text())
        return replace(ended(Outcome.CRASHED, f"Killed by {records.signal_name(-status)}."), evidence=evidence)
    if status is None:
        outcome = Outcome.HUNG if result.evidence.proven else Outcome.TIMED_OUT
        cause = causes.diagnose(result.evidence)
        if cause.kind is CauseKind.WORKER_EXITED and "ModuleNotFoundError" in cause.summary:
            return ended(Outcome.ERROR, cause.summary)
        return replace(ended(outcome, obstacles.explain(result.evidence)), cause=cause)
    if message := first(Outcome.FAILED):
        return ended(Outcome.FAILED, message)
    # A leak or a skip that ends the main thread makes the exit status 1, which is then no failure of its own.
    if status and not (status == 1 and any(record["pid"] == pid and record["main"] for record in journal.exceptions)):
        return ended(Outcome.FAILED, f"Exit status {status}.")
    if message := first(Outcome.LEAKED):
        return ended(Outcome.LEAKED, message.partition(": ")[2] or message)
    if survivors := result.evidence.processes:
        names = phrases.listed([f"process {process.pid}" for process in survivors])
        return ended(Outcome.LEAKED, f"The target succeeded, but left {names} running.")
    if message := first(Outcome.SKIPPED):
        return ended(Outcome.SKIPPED, message.partition(": ")[2] or message)
    none_passed = bool(result.skipped_tests) and not _tests(journal, "passed")
    if none_passed or _ALL_SKIPPED.search(_output_of_tests(result, target, journal)):
        return ended(Outcome.SKIPPED, "Every test was skipped, or failed as expected.")
    return ended(Outcome.PASSED, "")


def _failures(journal: Journal, pid: int, status: int | None, *, speaks_for_itself: bool) -> tuple[Failure, ...]:
    """Uncaught exceptions in the target and its forks. Another program's are its parent's business."""
    # in_threads raises once all its threads have ended. If they never do, the exception may be the very reason.
    last_word = {(one["pid"], one["key"]): one for one in journal.messages if one["event"] == "held_exception"}
    held = [{**one, "main": False} for one in last_word.values() if "summary" in one and status is None]
    found = [record for record in (*journal.exceptions, *held) if journal.is_same_program(record["pid"], pid)]
    if speaks_for_itself:  # a command does, through its exit status; a test runner survives exceptions by design
        found = [record for record in found if record["pid"] == pid and record["main"] and status]
    return tuple(records.failure(record) for record in found[:20] + found[20:][-1:])


def _tests(journal: Journal, *states: str) -> tuple[str, ...]:
    return tuple(name for name, record in journal.test_records.items() if record["state"] in states)


def _output_of_tests(result: Result, target: Target, journal: Journal) -> str:
    """Only where the agent has not reported on them."""
    if journal.test_records or not (
        is_pytest(target) or (isinstance(target, Command) and target.runs_module("unittest"))
    ):
        return ""
    return _COLOUR.sub("", f"{result.stdout.text()}\n{result.stderr.text()}")


def _could_not_start(result: Result, target: Target, journal: Journal, pid: int) -> str:
    status, last_line = result.exit_status, (result.stderr.text().strip().splitlines() or [""])[-1]
    if status in _PYTEST_TROUBLE and is_pytest(target):
        return f"pytest {_PYTEST_TROUBLE[status]} (exit status {status})."
    if status and isinstance(target, Command) and re.match(r"\S*python\S*: (No module named|can't open)", last_line):
        return last_line
    if status == 1 and (
        lacks := [record["obstacle"] for record in journal.test_records.values() if record["obstacle"]]
    ):
        return str(lacks[0])
    if status == 1 and (missing := _MISSING_IN_A_TEST.search(_output_of_tests(result, target, journal))):
        return missing[1]
    for worker, log in list(journal.processes.items()) if status != 0 else ():
        summary = (log.last_exception or {}).get("summary", "")  # its parent then fails, or waits for it for ever
        if summary.startswith("ModuleNotFoundError") and worker != pid and journal.is_same_program(worker, pid):
            return f"In process {worker}: {summary}"
    if status in (126, 127) and isinstance(target, Command) and _CANNOT_EXECUTE.search(last_line):
        return last_line
    if status == 1 and not journal.of(pid).has_agent and _CANNOT_START.fullmatch(last_line):
        return last_line
    return ""
