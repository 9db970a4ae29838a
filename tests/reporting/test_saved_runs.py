"""`harness report`, and what every format must keep out."""

import json
from dataclasses import replace

import junitparser
import pytest
import sample_reports as samples

from harness.model.results import Bisection, Report
from harness.reporting import document, files, junit, terminal, text


def every_format(stem):
    return [word for name in files.FORMATS for word in (f"--{name}", f"{stem}.{name}")]


def test_a_saved_run_gives_the_same_reports_and_none_holds_the_environment(project):
    secret = "the-value-of-a-token"
    script = project.write("hangs.py", "import threading\nthreading.Event().wait()")
    project.write("pyproject.toml", f'[tool.harness.builds.mine]\nenv = {{ OTHER = "{secret}" }}')
    first = project.harness("run", "--build", "mine", *every_format("first"), script, env={"TOKEN": secret})
    again = project.harness("report", "first.json", "-v", *every_format("again"), env={"TOKEN": secret})
    assert (first.status, again.status, again.out) == (1, 0, first.out)
    for name in files.FORMATS:
        written = (project.folder / f"first.{name}").read_text()
        assert "hangs.py" in written and secret not in written + first.out
        assert (project.folder / f"again.{name}").read_text() == written


@pytest.mark.parametrize(
    ("content", "words", "culprit"),
    [
        (None, [], "run.json"),
        ("<html>", [], "run.json"),
        ("[1]", [], "run.json"),
        ('{"schema": 2, "results": []}', [], "run.json"),
        ('{"schema": 1, "results": [{"target": "t"}]}', [], "run.json"),
        ('{"schema": 1, "results": []}', ["--html", "./run.json"], "run.json"),
        ('{"schema": 1, "results": []}', ["--html", "twice", "--junit", "twice"], "twice"),
    ],
)
def test_wrong_usage_names_the_file_and_writes_nothing(project, content, words, culprit):
    if content:
        project.write("run.json", content)
    done = project.harness("report", "run.json", *words)
    assert (done.status, done.out) == (2, "") and culprit in done.err and "Traceback" not in done.err
    assert {path.name: path.read_text() for path in project.folder.iterdir()} == (
        {"run.json": content} if content else {}
    )


def test_a_wrong_value_anywhere_is_refused_or_harmless(tmp_path, capsys):
    def places(value):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield value, key, inner
            yield from places(inner) if isinstance(inner, dict | list) else ()

    data, refused = json.loads(document.dumps(samples.compared([samples.fork_hang()]))), 0
    for holder, key, right in list(places(data)):
        for holder[key] in (None, [] if isinstance(right, list) else {}):
            try:
                report = document.loads(json.dumps(data))
            except document.Unreadable:
                refused += 1
            else:
                terminal.show(report)
                files.write_reports(report, {name: str(tmp_path / name) for name in ("junit", "markdown")})
        holder[key] = right
    assert refused > 100


def test_a_filtered_report_keeps_each_comparison_with_its_own_results():
    data = json.loads(document.dumps(samples.compared([samples.fork_hang("a"), samples.fork_hang("b")])))
    report = document.loads(
        json.dumps({**data, "results": data["results"][2:], "comparisons": data["comparisons"][1:]})
    )
    assert (report.comparisons[0].buggy_results, report.comparisons[0].fixed_results) == ((0,), (1,))
    with pytest.raises(document.Unreadable):
        document.loads(json.dumps({**data, "results": data["results"][2:]}))


def junit_cases(report):
    (suite,) = junitparser.JUnitXml.fromstring(junit.dumps(report).encode())
    return {case.name: case.is_passed for case in suite}


@pytest.mark.parametrize(
    ("command", "passing"),
    [("run", [False, False, True, False]), ("compare", [False]), ("matrix", [True, True, False]), ("bisect", [False])],
)
def test_junit_has_a_named_case_for_each_thing_that_must_hold(command, passing):
    assert list(junit_cases(samples.of_every_command(samples.AWKWARD)[command]).values()) == passing


def test_runs_outside_the_comparisons_are_reported_too(capsys):
    report = samples.compared([samples.fork_hang()])
    mixed = replace(report, results=(*report.results, samples.fork_hang("alone.py")))
    assert junit_cases(mixed) == {"it [old -> new]": True, "alone.py [old]": False}
    terminal.show(mixed)
    assert "alone.py" in capsys.readouterr().out
    assert all(junit_cases(replace(mixed, bisection=Bisection("fixed", "new", ("new",)))).values())


def test_an_empty_report_is_written_in_every_format(tmp_path):
    files.write_reports(Report(), {name: str(tmp_path / name) for name in files.FORMATS})
    assert all("nothing ran" in (tmp_path / name).read_text() for name in ("html", "markdown"))


@pytest.mark.parametrize(
    ("ending", "sentence"),
    [
        ("killed by SIGKILL", "process 7, was killed by SIGKILL"),
        ("exit status 3", "process 7, ended with exit status 3"),
    ],
)
def test_a_report_from_before_the_killed_field_tells_how_a_process_ended(ending, sentence):
    party = {"pid": 7, "tid": 0, "name": "process 7", "fate": "ended", "ending": ending}
    old = {"target": "t", "build": "b", "outcome": "hung", "ended": [{"party": party, "parent": 1, "worker": True}]}
    assert sentence in text.describe(document.loads(json.dumps({"schema": 1, "results": [old]})).results[0])
