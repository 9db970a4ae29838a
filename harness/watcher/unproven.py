"""What the watcher does for a step that has no proof and no deadline: report a stall, and diagnose on a signal."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from ..inspection.standstill import Alert, Standstill
from ..kit.outcome import Outcome
from ..model.evidence import Evidence, Obstacle
from ..model.results import Result
from .messages import CALL, TERMINATED, FinalFailure, Phase, Setup, now
from .proving import PytestProver
from .pytest_journal import PytestJournal
from .shared_page import SCHEDULES, SEARCH_BEGAN

if TYPE_CHECKING:
    from .findings import Examiner


class Unproven:
    def __init__(
        self, setup: Setup, journal: PytestJournal, prover: PytestProver, examiner: Callable[[], Examiner]
    ) -> None:
        self._setup, self._journal, self._prover, self._examiner = setup, journal, prover, examiner
        self._serial, self._obstacle = 0, Obstacle("")
        self.standstill = Standstill(setup.pid, 0, Evidence)

    def note(self, phase: Phase, obstacle: Obstacle) -> None:
        """After each attempt at a proof."""
        if phase.serial != self._serial:
            self._serial, self._obstacle = phase.serial, obstacle
            self.standstill = Standstill(self._setup.pid, self._journal.settings.stall, lambda: self._look(phase))
            self._prover.restart()
        self._obstacle = self._obstacle if obstacle.passing else obstacle
        with suppress(Exception):  # the test goes on, and must not lose its watcher for a report
            self.standstill.check(partial(self._warn, phase))

    def _look(self, phase: Phase) -> Evidence:
        return self._examiner().gather(phase, self._prover.tree, self._obstacle, gently=True)

    def _warn(self, phase: Phase, evidence: Evidence, alert: Alert) -> bool:
        from ..running import stuck
        from .findings import is_in_a_debugger

        if self._journal.phase.serial != phase.serial or is_in_a_debugger(evidence):
            return False
        result = self._examiner().judge(phase, self._prover.tree, evidence, now() - phase.subject.began, final=False)
        if warning := stuck.warning(result, alert):
            # Our standard error is the one that pytest had before it began to capture.
            os.write(2, f"{warning}\n".encode(errors="backslashreplace"))
        return bool(warning)

    def interrupted(self, phase: Phase, *, paused: bool) -> FinalFailure | None:
        from ..diagnosis import interrupted
        from . import final_report, findings

        if not phase.step:
            return self._interrupted_search(phase)
        obstacle = self._obstacle if phase.serial == self._serial else Obstacle("the step had only just begun")
        tree, seconds = self._prover.tree, now() - phase.subject.began
        try:
            evidence = self._examiner().gather(phase, tree, obstacle, paused=self._setup.pid if paused else 0)
            evidence = _as_when_terminated(evidence, os.path.join(self._setup.folder, TERMINATED))
            result = self._examiner().judge(phase, tree, evidence, seconds, final=False)
            result = interrupted.mark(result, reached_the_tree=True)
        except Exception:
            result = findings.own_fault(phase, seconds)
        return final_report.failure_of(self._setup, phase, findings.for_pytest(result))

    def _interrupted_search(self, phase: Phase) -> FinalFailure | None:
        """A search is not watched from here, so all that is known is how far it has come."""
        from ..builds.spec import CURRENT
        from ..diagnosis import interrupted
        from ..search import wording
        from . import findings

        page, target = self._journal.page, phase.subject.target
        if not (began := page.times[SEARCH_BEGAN]):
            return None
        result = wording.interrupted(Result(target, CURRENT, Outcome.ERROR), now() - began, page.numbers[SCHEDULES], 0)
        return FinalFailure(CALL, target, {}, findings.for_pytest(interrupted.mark(result)))


def _as_when_terminated(evidence: Evidence, dump: str) -> Evidence:
    """A signal to the group ends the test's children too, and with them its wait. The handler saw where that was."""
    from ..diagnosis.phrases import users_frame
    from ..inspection.gathering import faults

    with open(dump, errors="replace") as file:
        stacks = list(faults.parse(file.read())[0].values())  # the main thread's comes last
    if not stacks or not evidence.processes:
        return evidence
    pytest, *children = evidence.processes
    main, *others = pytest.threads
    then, now = users_frame(stacks[-1]), users_frame(main.frames)
    if then is None or (now and (then.file, then.line) == (now.file, now.line)):
        return evidence
    main = replace(main, frames=stacks[-1], wait=None, native_frames=())
    return replace(evidence, processes=(replace(pytest, threads=(main, *others)), *children))
