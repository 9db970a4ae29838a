"""What a test's report carries to the controller, as a string, since xdist takes only plain types."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

import pytest

from ...model.results import Result, TwiceRun
from ...reporting import document

ATTRIBUTE = "harness_twice"


@dataclass(frozen=True)
class Examined:
    run: TwiceRun
    nodeid: str  # of the test itself
    findings: Sequence[Result] = ()  # the races that this worker had not seen before
    error: str = ""  # of the harness


def attach(report: pytest.TestReport, examined: Examined) -> None:
    findings = [document.encode_result(result) for result in examined.findings]
    vars(report)[ATTRIBUTE] = json.dumps([astuple(examined.run), examined.nodeid, findings, examined.error])


def read(report: pytest.TestReport | pytest.CollectReport) -> Examined:
    fields, nodeid, findings, error = json.loads(getattr(report, ATTRIBUTE))
    run = TwiceRun(*fields)
    return Examined(replace(run, races=tuple(run.races)), nodeid, list(map(document.decode_result, findings)), error)
