"""Record the tests of a `python -m unittest` that is the target: its output mixes theirs with its own."""

from __future__ import annotations

import unittest

from ..recording import failures, journal
from ..wire import records
from . import patching

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_NOT_LOADED = unittest.loader._FailedTest  # type: ignore[attr-defined]


def install() -> None:
    patching.replace(unittest.TextTestRunner, "resultclass", _RecordingResult)


def _record(test: Any, state: str, error: BaseException | None = None) -> None:
    obstacle = failures.obstacle(error) if error is not None else ""
    if error is not None and isinstance(test, _NOT_LOADED):
        obstacle = f"unittest could not load {test._testMethodName}: {str(error).strip().splitlines()[-1]}"
    name = str(test.id())
    if not isinstance(test, unittest.TestCase):  # "setUpClass (module.Class)" stands for all the tests in there
        name = name.partition("(")[2].rstrip(")") or name
    journal.write(records.TestState(name=name, state=state, obstacle=obstacle))


class _RecordingResult(unittest.TextTestResult):
    def startTestRun(self) -> None:
        patching.restore(unittest.TextTestRunner, "resultclass")  # a runner that a test starts is its business
        journal.tell("tests_begun")
        super().startTestRun()

    def startTest(self, test: Any) -> None:
        _record(test, "running")
        super().startTest(test)

    def addSuccess(self, test: Any) -> None:
        _record(test, "passed")
        super().addSuccess(test)

    def addError(self, test: Any, err: Any) -> None:
        _record(test, "failed", err[1])
        super().addError(test, err)

    def addFailure(self, test: Any, err: Any) -> None:
        _record(test, "failed")
        super().addFailure(test, err)

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        if err is not None:
            _record(test, "failed", err[1])
        else:  # if another of its parts is skipped, nothing more is heard of the whole
            _record(subtest, "passed")
        super().addSubTest(test, subtest, err)

    def addSkip(self, test: Any, reason: str) -> None:
        _record(getattr(test, "test_case", test), "skipped")
        super().addSkip(test, reason)

    def addExpectedFailure(self, test: Any, err: Any) -> None:
        _record(test, "skipped")
        super().addExpectedFailure(test, err)

    def addUnexpectedSuccess(self, test: Any) -> None:
        _record(test, "failed")
        super().addUnexpectedSuccess(test)
