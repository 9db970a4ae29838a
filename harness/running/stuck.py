"""The evidence of a stuck program -> a result, or a warning while it goes on. Every way of watching ends here."""

from __future__ import annotations

from dataclasses import replace

from ..diagnosis import causes, obstacles, standing_still
from ..inspection.standstill import Alert
from ..kit.outcome import Outcome
from ..model.evidence import Evidence
from ..model.results import Result


def judge(result: Result, evidence: Evidence, whole: Evidence | None = None) -> Result:
    """Fill in the outcome and the cause. If the evidence leaves out threads that may prevent a proof, pass `whole`."""
    outcome = Outcome.HUNG if evidence.proven else Outcome.TIMED_OUT
    message = obstacles.explain(whole or evidence)
    return replace(result, outcome=outcome, message=message, cause=causes.diagnose(evidence), evidence=evidence)


def warning(result: Result, alert: Alert) -> str:
    """What to tell the user of a run that stands still. An early look is worth nothing unless its cause will last."""
    from ..reporting import text

    if not alert.is_early:
        return text.while_it_goes_on(result, "STALLED", f"in the same wait for {alert.seconds:g} s")
    if standing_still.is_probably_stuck(result, alert.seconds):
        return text.while_it_goes_on(result, "WARNING", "is probably stuck")
    return ""
