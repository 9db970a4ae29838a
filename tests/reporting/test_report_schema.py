"""The schema describes the parts of a report that only some commands fill."""

import json
from pathlib import Path

import jsonschema
import pytest

from harness import Outcome
from harness.model.evidence import Frame
from harness.model.results import Exploration, Report, Result, Step
from harness.reporting import document

SCHEMA = json.loads((Path(__file__).parents[2] / "reports/schema.json").read_text())


def test_a_search_of_schedules():
    story = Step("first", "is paused before", Frame("race.py", 3, "add"), preempted=True), Step("second", "runs")
    searches = Exploration(12, bound=1, story=story, replay="race.json"), Exploration(3, exhausted=True)
    results = tuple(Result("race.py", "current", Outcome.FAILED, exploration=one) for one in searches)
    report = json.loads(document.dumps(Report(results)))
    jsonschema.validate(report, SCHEMA)
    del report["results"][0]["exploration"]["story"][0]["at"]["line"]
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(report, SCHEMA)
