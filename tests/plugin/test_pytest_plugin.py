"""Scenarios under pytest: alone, under xdist, and beside other plugins."""

import json
from pathlib import Path

import jsonschema
import junitparser
import pytest

SCHEMA = json.loads((Path(__file__).parents[2] / "reports" / "schema.json").read_bytes())
SCENARIOS = """
    import os, threading
    from harness import Outcome, scenario, skip

    assert "HARNESS_AGENT_FOLDER" in os.environ, "pytest must not import this file"

    @scenario(catches="global_hooks", symptom=Outcome.HUNG)
    def test_catches():
        if os.environ["REFERENCE_ENGINE_BUGS"]:
            threading.Event().wait()

    @scenario(catches="global_hooks")
    def misses(): pass

    @scenario
    def skips(): skip("no")
"""


def run(project, *words):
    done = project.pytest("--junitxml=junit.xml", *words)
    (suite,) = junitparser.JUnitXml.fromfile(str(project.folder / "junit.xml"))
    return done, {case.name: type(case.result[0]).__name__ if case.result else "Passed" for case in suite}


@pytest.mark.parametrize("words", [[], ["-n", "2"], ["--doctest-modules", "test_s.py"], ["-p", "no:timeout"]], ids=str)
def test_two_tests_for_each_scenario_and_one_report(project, words):
    project.write("test_s.py", SCENARIOS)
    done, tests = run(project, "--harness-json=report.json", *words)
    assert tests == {
        "test_catches[reference]": "Passed",
        "test_catches[reference+global_hooks]": "Passed",
        "misses[reference]": "Passed",
        "misses[reference+global_hooks]": "Failure",
        "skips": "Skipped",
    }
    jsonschema.validate(done.report, SCHEMA)
    assert (done.status, sorted(done.verdicts), len(done.report["results"])) == (1, ["fixed", "not_reproduced"], 5)


def test_scenarios_must_pass_on_each_build_that_is_asked_for(project):
    project.write("s.py", SCENARIOS)
    _, tests = run(project, "-k", "catches", "--harness-build=reference", "--harness-build=reference+all")
    assert tests == {"test_catches[reference]": "Passed", "test_catches[reference+all]": "Failure"}


def test_a_misspelt_build_is_wrong_usage(project):
    done = project.pytest("--harness-build=reference+global_hoks")
    assert done.status == pytest.ExitCode.USAGE_ERROR and "global_hooks" in done.err


@pytest.mark.parametrize("method", ["signal", "thread"])
def test_the_limit_of_pytest_timeout_becomes_the_deadline(project, method):
    project.write("s.py", "from harness import scenario\n@scenario\ndef spins():\n    while True: pass")
    done = project.pytest("--timeout=0.3", f"--timeout-method={method}", "--harness-json=report.json")
    assert (done.status, done.outcome) == (1, "timed_out")


def test_a_broken_scenario_never_counts_as_showing_the_bug(project):
    project.write("a.py", "from harness import scenario\nimport nowhere\n@scenario(catches='global_hooks')\ndef a(): 0")
    project.write("b.py", "from harness import scenario\n@scenario\ndef b(:")
    assert list(run(project)[1].values()) == ["Error"] * 3


def test_ordinary_tests_beside_a_scenario_still_run(project):
    project.write("test_s.py", "from harness import scenario\n@scenario\ndef test_a(): pass\ndef test_b(): pass")
    assert run(project)[1] == {"test_a": "Passed", "test_b": "Passed"}


def test_it_changes_nothing_when_unused(project):
    project.write("pyproject.toml", "[tool.harness]\nnonsense = 1")
    project.write(
        "test_plain.py",
        """
        import sys, threading

        def test_it():
            assert {name for name in sys.modules if name.startswith("harness")} == {"harness", "harness.plugin"}
            assert threading.active_count() == 1
        """,
    )
    assert run(project)[1] == {"test_it": "Passed"}
