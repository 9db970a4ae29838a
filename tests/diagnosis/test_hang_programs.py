"""Each sample program gets the outcome and the cause that it declares, on this interpreter and on others.

`# expect:` gives the outcome and the cause's kind. `# waits:` gives the kind of wait of each thread that the cause
involves, and `# at:` the line that it points to. A program leaves those two out where it polls, or has no such line.
"""

import re
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent.parent / "programs"
VERSIONS = ["3.7", "3.10", "3.12", "3.13", "3.14", "3.14t", "3.15"]
# Between them, these use every part of the interpreter that the agent looks into.
PORTABLE = [
    "join_under_condition",
    "executor_after_fork",
    "dead_thread_sets_other_argument",
    "simple_queue_closure_died",
    "asyncio_lock_order",
    "import_waits_for_importer",
    "pool_asked_twice",
    "bounded_queues_both_full",
]


def names(folder):
    return sorted(path.stem for path in (PROGRAMS / folder).glob("*.py"))


def source_of(name):
    return (PROGRAMS / "hung" / f"{name}.py").read_text()


def declared(name):
    return dict(re.findall(r"(?m)^# (expect|waits|at): (.*)$", source_of(name)))


UNPROVABLE = [name for name in names("hung") if declared(name)["expect"].startswith("timed_out")]


def check_hung(project, name, *options):
    seconds = "4" if re.search('"(spawn|forkserver)"', source_of(name)) else "1.5"  # fresh interpreters start slowly
    path = PROGRAMS / "hung" / f"{name}.py"
    done = project.harness("run", "--timeout", seconds if name in UNPROVABLE else "60", *options, path)
    expected = declared(name)
    assert f"{done.outcome} {done.cause}" == expected.pop("expect")
    cause = done.result["cause"]
    waits = {one["tid"]: one["wait"] or {} for process in done.result["processes"] for one in process["threads"]}
    found = {
        "waits": " ".join(waits[tid].get("kind", "none") for tid in cause["threads"]),
        "at": cause["at"] and cause["at"]["source"],
    }
    assert {key: found[key] for key in expected} == expected
    assert (done.result["obstacle"] is None) == (done.outcome == "hung")
    assert done.result["notes"] == []


@pytest.mark.parametrize("name", [name for name in names("hung") if name not in UNPROVABLE])
def test_a_hang_gets_its_cause(project, name):
    check_hung(project, name)


def test_a_hang_that_cannot_be_proven_gets_its_cause_at_the_deadline(side_by_side):
    side_by_side(check_hung, UNPROVABLE)


def test_a_sleeping_program_is_not_hung(side_by_side):
    def check(project, name):
        assert project.harness("run", PROGRAMS / "alive" / f"{name}.py").outcome == "passed"

    side_by_side(check, names("alive"))


@pytest.mark.parametrize("name", PORTABLE)
@pytest.mark.parametrize("version", VERSIONS)
def test_causes_on_other_interpreters(project, python, version, name):
    check_hung(project, name, "--build", python(version))


@pytest.mark.parametrize("name", ["spawned_child_deadlocks", "mutex_against_lock", "buffered_file_held_at_fork"])
def test_children_and_native_locks_without_the_gil(project, python, name):
    check_hung(project, name, "--build", python("3.14t"))


@pytest.mark.parametrize("version", ["3.6", "3.7", "3.13", "3.14", "3.15"])
def test_a_deadlock_with_the_gil_is_proven(project, python, version):
    check_hung(project, "c_mutex_gil_cycle", "--build", python(version))


@pytest.mark.parametrize("version", ["2.7", "3.6"])
def test_without_an_agent_a_hang_is_proven_and_has_stacks(project, python, version):
    done = project.harness("run", "--build", python(version), PROGRAMS / "hung" / "self_acquire.py")
    assert done.outcome == "hung"
    assert done.result["processes"][0]["threads"][0]["frames"][0]["function"] == "inner"
