"""JSON and JUnit, read by independent readers, and written atomically."""

import json
import os
from pathlib import Path

import jsonschema
import junitparser
import pytest

from harness import Outcome
from harness.model.results import Cause, CauseKind, Comparison, Report, Result, Verdict
from harness.reporting import document, files, tables

SCHEMA = json.loads((Path(__file__).parents[2] / "reports" / "schema.json").read_bytes())
HOSTILE = r"""
    import os, threading
    from harness import in_forked_child, scenario, skip

    NAME = "<a b='&'>]]>\"\x00\x1b[31m\udc80[/bold]\n::error::"

    @scenario(buggy="current", fixed="current", cases={
        NAME: "raise ValueError(NAME)", "hung": "in_forked_child(threading.Event().wait)", "crashed": "os.abort()",
        "skipped": "skip(NAME)", "error": "import not_installed_anywhere", "passed": "",
    })
    def it(source):
        threading.current_thread().name = NAME
        exec(source)
"""


@pytest.mark.parametrize(("command", "counts"), [("run", (6, 3, 1, 1)), ("compare", (6, 5, 1, 0))])
def test_hostile_names_in_both_formats(project, command, counts):
    done = project.harness(command, "-n", "2", "--junit", "new/junit.xml", project.write("s.py", HOSTILE))
    jsonschema.validate(done.report, SCHEMA)
    assert json.loads(document.dumps(document.loads(json.dumps(done.report)))) == done.report
    (suite,) = junitparser.JUnitXml.fromfile(str(project.folder / "new/junit.xml"))
    assert (suite.tests, suite.failures, suite.errors, suite.skipped) == counts
    assert len({case.name for case in suite}) == 6
    assert "\x1b" not in done.out + done.err


def test_the_schema_names_every_outcome_cause_and_verdict():
    result, comparison = (SCHEMA["$defs"][name]["properties"] for name in ("result", "comparison"))
    assert result["outcome"]["enum"] == list(Outcome)
    assert result["cause"]["properties"]["kind"]["enum"] == list(CauseKind)
    assert comparison["verdict"]["enum"] == list(Verdict)


def test_a_reader_of_the_old_report_never_sees_a_part_of_the_new(tmp_path):
    (path := tmp_path / "report.json").write_text("old")
    with path.open() as reader:
        files.write_atomically(str(path), "new")
        assert (reader.read(), path.read_text()) == ("old", "new")
    with pytest.raises(TypeError):
        files.write_atomically(str(path), None)
    assert (path.read_text(), os.listdir(tmp_path)) == ("new", ["report.json"])


@pytest.mark.parametrize("width", [64, 80, 120])
def test_a_table_fits_the_terminal_and_keeps_names_and_causes_whole(width):
    name, buggy = "a_long_name_" * 5, "reference+workers_outlive_trainer"
    hang = Result(f"s.py::{name}", buggy, Outcome.HUNG, cause=Cause(CauseKind.LOCK_HELD_AT_FORK, ""))
    results = hang, Result(f"s.py::{name}", "reference", Outcome.PASSED)
    comparison = Comparison(f"s.py::{name}", buggy, "reference", Verdict.NOT_REPRODUCED, "", None, (0,), (1,))
    lines = [line.plain for line in tables.comparisons(Report(results, (comparison,)), width)]
    assert max(map(len, lines)) <= width
    assert all(any(word in line for line in lines) for word in (name, "lock_held_at_fork", "not_reproduced"))
