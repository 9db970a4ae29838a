"""`matrix` checks that scenarios and buggy builds cover each other."""

import pytest

from harness.builds.spec import reference_switches

SCENARIO = """
    import os, time
    from harness import scenario

    @scenario({options})
    def it():
        bugs = os.environ["REFERENCE_ENGINE_BUGS"]
        {body}
"""


def matrix(project, options, body, *words):
    project.write("scenarios/s.py", SCENARIO.format(options=options, body=body))
    return project.harness("matrix", "-n", "2", *words)


def test_a_switch_that_nothing_catches_fails_it(project):
    done = matrix(project, "", "assert bugs in ('', 'global_hooks')")
    assert len(done.report["results"]) == 1 + len(reference_switches())
    (problem,) = done.report["matrix"]["problems"]
    assert done.status == 1 and "global_hooks" in problem
    assert all(line == line.rstrip() for line in done.out.splitlines())


@pytest.mark.parametrize(
    ("options", "body", "status"),
    [
        ("catches='global_hooks'", "assert not bugs", 0),
        ("catches='global_hooks', symptom='hung'", "assert not bugs", 1),
        ("passes_on='reference+global_hooks'", "assert not bugs", 1),
        ("", "assert False", 1),
        ("", "bugs and __import__('not_installed_anywhere')", 3),
        ("catches='global_hoks'", "assert not bugs", 2),
    ],
)
def test_exit_status(project, options, body, status):
    assert matrix(project, options, body, "--build", "reference+global_hooks").status == status


def test_scenarios_with_builds_of_their_own_stay_out(project):
    assert matrix(project, "buggy='python3.8', fixed='python3.9'", "pass").status == 5
