"""Record the tests of a `python -m unittest` that is the target: its output mixes theirs with its own."""

from __future__ import annotations

import unittest

from ..recording import failures, journal
from ..wire import records
from . import patching, subtests

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_NOT_LOADED = unittest.loader._FailedTest  # type: ignore[attr-defined]
_SUBTEST = unittest.case._SubTest  # type: ignore[attr-defined]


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


def _record_subtest(subtest: Any, state: str) -> None:
    subtests.record(str(subtest.test_case.id()), str(subtest._subDescription()), state)


class _RecordingResult(unittest.TextTestResult):
    _has_a_passed_subtest = _has_a_skipped_subtest = False

    def startTestRun(self) -> None:
        patching.restore(unittest.TextTestRunner, "resultclass")  # a runner that a test starts is its business
        journal.tell("tests_begun")
        super().startTestRun()

    def startTest(self, test: Any) -> None:
        _record(test, "running")
        self._has_a_passed_subtest = self._has_a_skipped_subtest = False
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
        self._has_a_passed_subtest |= err is None
        _record_subtest(subtest, "passed" if err is None else "failed")
        super().addSubTest(test, subtest, err)

    def addSkip(self, test: Any, reason: str) -> None:
        if isinstance(test, _SUBTEST):
            self._has_a_skipped_subtest = True
            _record_subtest(test, "skipped")
        else:
            self._has_a_passed_subtest = False
            _record(test, "skipped")
        super().addSkip(test, reason)

    def stopTest(self, test: Any) -> None:
        """unittest says nothing more of a test that has a skipped subtest. A failure that is on record stays."""
        if self._has_a_skipped_subtest:
            _record(test, "passed" if self._has_a_passed_subtest else "skipped")
        super().stopTest(test)

    def addExpectedFailure(self, test: Any, err: Any) -> None:
        _record(test, "skipped")
        super().addExpectedFailure(test, err)

    def addUnexpectedSuccess(self, test: Any) -> None:
        _record(test, "failed")
        super().addUnexpectedSuccess(test)
