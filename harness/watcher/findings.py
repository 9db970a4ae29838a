"""A stuck step of pytest's -> a result, with only that test's part of the evidence."""

from __future__ import annotations

import json
import re
import time
import traceback
from dataclasses import replace

from ..builds.spec import CURRENT
from ..diagnosis import causes, next_steps, obstacles, pytest_frames
from ..diagnosis.wait_graph import WaitGraph
from ..inspection.gathering import gather
from ..inspection.linux import procfs
from ..inspection.proof.prover import Proof, Tree
from ..kit.outcome import Outcome
from ..model.evidence import Evidence, Obstacle, Stack
from ..model.results import Result
from ..reporting import document, text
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
        members, tests, whole = self._descendants.members(), self._journal.tests, pytest_frames.trim(whole)
        owners = {**self._journal.owners, **{pid: one.owner for pid, one in members.items()}}
        threads = [thread for process in whole.processes for thread in process.threads]
        earlier = {t.tid: self.abandoned[t.tid] for t in threads if self._stuck_at.get(t.tid) == t.frames}
        earlier.update(dict.fromkeys(self._descendants.killed, ""))
        earlier.update(
            {key: tests[o] for key, o in owners.items() if o in tests and o not in phase.subject.test_owners}
        )
        earlier.update({pid: "" for pid, one in members.items() if one.service})
        evidence = (phase.step == EXIT and earlier_tests.not_waiting_for(whole, self.abandoned)) or whole
        evidence = earlier_tests.focus(evidence, earlier, tree.ignored)
        cause = causes.diagnose(evidence)
        if final and any(owners.get(process.pid) == phase.owner for process in evidence.processes[1:]):
            evidence = replace(evidence, notes=(*evidence.notes, _KILLED))
        graph = WaitGraph(evidence)
        chain = set(graph.chain())
        for node in graph.nodes[1:] if final else ():
            tid = node.thread.tid
            is_own = phase.owner and owners.get(tid) in (phase.owner, *phase.subject.test_owners)
            if is_own or node in chain or tid in cause.threads:
                self.abandoned[tid], self._stuck_at[tid] = phase.subject.target, node.thread.frames
        settings = self._journal.settings
        result = Result(phase.label, CURRENT, Outcome.HUNG, seconds, cause=cause, evidence=evidence)
        result = replace(result, command=settings.run_again(phase.subject))
        if evidence.obstacle is None:
            return next_steps.add(result, next_steps.PYTEST, has_variables=settings.variables)
        why = obstacles.explain(whole)
        if test := earlier.get(evidence.obstacle.tid) or earlier.get(evidence.obstacle.pid):
            why += f" What prevents the proof was left behind by {test}."
        message = f"Timeout (>{phase.limit}s). {why}" if final else why
        result = replace(result, outcome=Outcome.TIMED_OUT, message=message)
        return next_steps.add(result, next_steps.PYTEST, whole, has_variables=settings.variables)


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
