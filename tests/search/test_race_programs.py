"""Every racy program is caught and replays; every correct one stays clean."""

import re
from pathlib import Path

import pytest

from ci.generated_programs.__main__ import generate

PROGRAMS = Path(__file__).parent.parent / "programs"
RACES = sorted(path.stem for path in (PROGRAMS / "races").glob("*.py"))
TWINS = [name for name in RACES if "FIXED" in (PROGRAMS / "races" / f"{name}.py").read_text()]
RACE_FREE = sorted(path.stem for path in (PROGRAMS / "race_free").glob("*.py"))
# Between them: virtual time, a switch inside a line, a lock cycle, a fork and a spin loop.
PORTABLE = ["sleepy_refresh", "lost_update", "opposite_transfers", "fork_with_lock_held", "spin_then_read"]


def check_found(project, name, *options):
    path = PROGRAMS / "races" / f"{name}.py"
    expected = re.search(r"# expect: (\w+)", path.read_text())[1]
    found = project.harness("run", "--explore", "2000", *options, path)
    assert (found.outcome, found.status) == (expected, 1)
    assert found.result["exploration"]["schedules"] > 1
    again = project.harness("replay", "--runs", "2", found.result["exploration"]["replay"])
    for result in again.report["results"]:
        assert (result["outcome"], (result["cause"] or {}).get("kind")) == (expected, found.cause)
        assert "was followed" in result["exploration"]["summary"]


def test_a_race_is_found_and_replays(side_by_side):
    side_by_side(check_found, RACES, at_once=2)


@pytest.mark.parametrize("name", TWINS)
def test_its_fixed_twin_stays_clean(project, name):
    assert project.harness("run", "--explore", "25", PROGRAMS / "races" / f"{name}.py", "fixed").outcome == "passed"


@pytest.mark.parametrize("name", RACE_FREE)
def test_a_correct_program_stays_clean(project, python, name):
    # Before 3.12, an exception that a handler raises at a switch point ends the tracing, and the search says so.
    build = ["--build", python("3.12")] if name == "handler_raises_at_a_lock" else []
    done = project.harness("run", "--explore", "8", *build, PROGRAMS / "race_free" / f"{name}.py")
    search = done.result["exploration"]
    assert done.outcome == "passed" and (search["schedules"] == 8 or search["exhausted"])


@pytest.mark.parametrize("seed", range(4))
def test_a_generated_correct_program_stays_clean(project, seed):
    assert project.run_source(generate(seed), "--explore", "4").outcome == "passed"


@pytest.mark.parametrize("version", ["3.7", "3.12", "3.14t"])
def test_races_on_other_interpreters(side_by_side, python, version):
    build = python(version)
    side_by_side(lambda project, name: check_found(project, name, "--build", build), PORTABLE, at_once=2)


@pytest.mark.parametrize("version", ["3.7", "3.10", "3.13", "3.14t"])
def test_tracing_does_not_undo_a_store_to_a_closure(project, python, version):
    program = PROGRAMS / "race_free" / "closure_counter.py"
    assert project.harness("run", "--explore", "40", "--build", python(version), program).outcome == "passed"


@pytest.mark.parametrize(
    ("name", "cause"),
    [("opposite_transfers", "lock_cycle"), ("fork_with_lock_held", "lock_held_at_fork")],
)
def test_a_deadlock_gets_the_cause_of_a_plain_run(project, name, cause):
    assert project.harness("run", "--explore", "500", PROGRAMS / "races" / f"{name}.py").cause == cause
