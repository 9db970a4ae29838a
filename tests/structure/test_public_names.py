"""Users' scenarios are written against these names, so a change to them must be deliberate."""

import inspect
import sys

import harness
import reference_engine

API = [
    "Outcome",
    "in_forked_child",
    "in_processes",
    "in_threads",
    "linearizable",
    "no_leaks",
    "raises",
    "scenario",
    "skip",
]


def test_the_scenario_api(project):
    assert harness.__all__ == API
    # In a fresh process, since an imported submodule becomes an attribute of its package.
    source = "from harness import *; import harness; print(*(name for name in dir(harness) if name[0] != '_'))"
    assert set(project.call([sys.executable, "-c", source]).out.split()) == {*API, "TYPE_CHECKING", "kit"}


def test_the_options_of_a_scenario_are_keywords():
    parameters = inspect.signature(harness.scenario).parameters.values()
    assert {one.name for one in parameters if one.kind is one.KEYWORD_ONLY} == {
        *("catches", "buggy", "fixed", "symptom", "passes_on", "upstream"),
        *("timeout", "runs", "explore", "cases", "background", "native"),
    }


def test_the_outcomes_in_their_order_of_precedence():
    names = ["error", "crashed", "hung", "timed_out", "failed", "leaked", "skipped", "passed"]
    assert [outcome.value for outcome in harness.Outcome] == names


def test_the_reference_engine():
    assert reference_engine.__all__ == ["Engine", "create", "from_environment"]
