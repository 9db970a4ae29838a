"""A stuck step of pytest's -> a result, with only that test's part of the evidence."""

from __future__ import annotations

import json
import re
import time
import traceback
from dataclasses import replace

from ..builds.spec import CURRENT
from ..diagnosis import next_steps, pytest_frames
from ..diagnosis.wait_graph import WaitGraph
from ..inspection.gathering import gather
from ..inspection.linux import procfs
from ..inspection.proof.prover import Proof, Tree
from ..kit.outcome import Outcome
from ..model.evidence import Evidence, Obstacle, Stack
from ..model.results import Result
from ..reporting import document, text
from ..running import stuck
from . import earlier_tests
from .descendants import Descendants
from .messages import EXIT, Finding, Phase, now
from .pytest_journal import PytestJournal

_DEBUGGER = re.compile(r"/(bdb|pdb|pydevd\w*)\.py$")
_UNMARKED = "No daemon that was started by a program other than Python wakes the test: processes cannot be marked here."
_KILLED = "The processes that this step started are killed. A later test that shares their pool may fail for that."


class Examiner:
    """It remembers the threads of earlier hangs, which stay stuck for as long as pytest lives."""

    def __init__(self, journal: PytestJournal, descendants: Descendants) -> None:
        self._journal, self._descendants = journal, descendants
        self.abandoned: dict[int, str] = {}  # by thread: the test that hung with it
        self._stuck_at: dict[int, Stack] = {}

    def gather(
        self, phase: Phase, tree: Tree, verdict: Proof | Obstacle, *, gently: bool = False, paused: int = 0
    ) -> Evidence:
        journal, descendants = self._journal, self._descendants
        started = time.monotonic() - (now() - phase.subject.began)
        variables = journal.settings.variables
        if reason := procfs.unavailable():
            return gather.without_proc(
                descendants.places(descendants.roots()), journal, reason, started, last=False, variables=variables
            )
        evidence = gather.of_stuck_tree(
            tree, journal, verdict, started, last=False, may_stop=not gently, variables=variables, paused=paused
        )
        unsure = evidence.proven and not descendants.is_tagged
        return replace(evidence, assumptions=(*evidence.assumptions, _UNMARKED)) if unsure else evidence

    def waits_only_for_earlier_hangs(self, evidence: Evidence) -> bool:
        return earlier_tests.not_waiting_for(evidence, self.abandoned) is None

    def judge(self, phase: Phase, tree: Tree, whole: Evidence, seconds: float, *, final: bool = True) -> Result:
        """Unless it is `final`, the step is neither failed nor ended for this."""
        members, settings, whole = self._descendants.members(), self._journal.settings, pytest_frames.trim(whole)
        owners = {**self._journal.owners, **{pid: one.owner for pid, one in members.items()}}
        earlier = self._left_by_earlier_tests(phase, whole, owners)
        earlier.update({pid: "" for pid, one in members.items() if one.service})
        evidence = whole
        if phase.step == EXIT:
            evidence = earlier_tests.not_waiting_for(whole, self.abandoned) or whole
        evidence = earlier_tests.focus(evidence, earlier, tree.ignored)
        blank = Result(phase.label, CURRENT, Outcome.ERROR, seconds, command=settings.run_again(phase.subject))
        result = stuck.judge(blank, evidence, whole)
        if obstacle := evidence.obstacle:
            message = f"Timeout (>{phase.limit}s). {result.message}" if final else result.message
            if test := earlier.get(obstacle.tid) or earlier.get(obstacle.pid):
                message += f" What prevents the proof was left behind by {test}."
            result = replace(result, message=message)
        if final:
            self._abandon_threads(phase, result, owners)
            if any(owners.get(process.pid) == phase.owner for process in evidence.processes[1:]):
                result = replace(result, evidence=replace(evidence, notes=(*evidence.notes, _KILLED)))
        return next_steps.add(result, next_steps.PYTEST, whole if obstacle else None, has_variables=settings.variables)

    def _left_by_earlier_tests(self, phase: Phase, whole: Evidence, owners: dict[int, int]) -> dict[int, str]:
        """The test that left each thread or process, by its id. One that the watcher has killed has an empty name."""
        threads = [thread for process in whole.processes for thread in process.threads]
        left = {one.tid: self.abandoned[one.tid] for one in threads if self._stuck_at.get(one.tid) == one.frames}
        left.update(dict.fromkeys(self._descendants.killed, ""))
        for member, owner in owners.items():
            if owner in self._journal.tests and owner not in phase.subject.test_owners:
                left[member] = self._journal.tests[owner]
        return left

    def _abandon_threads(self, phase: Phase, result: Result, owners: dict[int, int]) -> None:
        """Only the main thread can be interrupted. The others that had a part in this hang stay where they are."""
        graph = WaitGraph(result.evidence)
        chain, blamed = set(graph.chain()), result.cause.threads if result.cause else ()
        for node in graph.nodes[1:]:
            tid = node.thread.tid
            is_own = phase.owner and owners.get(tid) in (phase.owner, *phase.subject.test_owners)
            if is_own or node in chain or tid in blamed:
                self.abandoned[tid], self._stuck_at[tid] = phase.subject.target, node.thread.frames


def is_in_a_debugger(evidence: Evidence) -> bool:
    frames = (frame for process in evidence.processes[:1] for thread in process.threads for frame in thread.frames)
    return any(frame.origin != "user" and _DEBUGGER.search(frame.file) for frame in frames)


def own_fault(phase: Phase, seconds: float) -> Result:
    """For the exception that is being handled. It must not pass for a diagnosis."""
    message = f"The test is stuck, but the harness failed to describe it; please report this.\n{traceback.format_exc()}"
    return Result(phase.label, CURRENT, Outcome.ERROR, seconds, message)


def for_pytest(result: Result) -> Finding:
    kind = f" ({result.cause.kind.value})" if result.cause else ""
    summary = f"{result.outcome.upper()}  {result.target}{kind}"
    return Finding(text.describe(result), json.dumps([document.encode_result(result)]), summary)
