"""--harness-thread-safety: each test runs twice at once."""

import json
import os
import shutil
from pathlib import Path

import jsonschema
import pytest

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "reports" / "schema.json").read_bytes())
FLAG = "--harness-thread-safety"
ENOUGH = "--harness-budget=600"  # What is searched must not depend on the machine's speed.
RACES = {
    "racy:look_up": "failed",
    "racy:Printer.show": "failed",
    "racy:Printer.pad": "failed",
    "racy:load": "failed",
    "racy:Grammar.parse": "failed",
    "racy:lenient_mode": "failed",
    "racy:transfer": "hung",
    "racy:connection": "failed",
}


def add(suite, name):
    shutil.copy(ROOT / "tests/programs/twice" / f"{name}.py", suite.folder)
    shutil.copy(ROOT / "tests/programs/twice" / f"{name}_suite.py", suite.folder / f"test_{name}.py")


def races(ran):
    return {one["race"]["name"]: one for one in ran.report["results"]}


def statuses(ran):
    return {one["test"].rpartition("::")[2]: one["status"] for one in ran.report["thread_safety"]}


def test_each_kind_of_race_is_one_finding_that_names_its_function(suite):
    add(suite, "racy")
    ran = suite.run(FLAG, ENOUGH, "--harness-html=report.html", "--harness-markdown=report.md")
    jsonschema.validate(ran.report, SCHEMA)
    found = races(ran)
    assert ran.status == 1 and len(ran.report["results"]) == len(found)
    assert {name: one["outcome"] for name, one in found.items()} == RACES
    assert found["racy:transfer"]["cause"]["kind"] == "lock_cycle"
    assert [name.rpartition("::")[2] for name in found["racy:look_up"]["race"]["tests"]] == [
        "test_look_up[one]",
        "test_look_up[two]",
    ]
    assert sorted(state for state in ran.tests.values() if state != "Passed") == ["Failure"] * len(RACES)
    pages = [(suite.folder / name).read_text() for name in ("report.html", "report.md")]
    for name, one in found.items():
        functions = {step["at"]["function"] for step in one["exploration"]["story"] if step["at"]}
        assert name.replace(":", ".").rpartition(".")[2] in functions
        assert one["race"]["first"] and one["race"]["second"] and os.path.exists(one["exploration"]["replay"])
        assert all(name in text for text in (ran.out, *pages))
    for test in ("test_look_up[one-twice]", "test_pad[twice]", "test_lenient_mode[twice]"):
        assert suite.replay(ran.texts[test]).report["results"][0]["outcome"] == "failed"


def test_what_a_test_does_itself_is_no_finding_and_every_test_is_accounted_for(suite):
    add(suite, "sound")
    (suite.folder / "settings.txt").write_text("the user's")
    ran = suite.run(FLAG, ENOUGH, "--strict-markers")
    assert (ran.status, ran.report["results"]) == (0, [])
    found = statuses(ran)
    assert len(found) == len(ran.tests) // 2
    kinds = ("nothing_shared", "searched", "set_aside")
    expected = {name: kind for name in found for kind in kinds if name.endswith(kind)}
    assert {name: found[name] for name in expected} == expected
    assert all(bool(one["reason"]) == (one["status"] == "set_aside") for one in ran.report["thread_safety"])
    assert not (suite.folder / "claim").exists() and not (suite.folder / "fixed.txt").exists()
    assert (suite.folder / "settings.txt").read_text() == "the user's"


def test_workers_make_one_finding_of_one_place_and_only_a_new_race_fails(suite):
    add(suite, "racy")
    suite.write("pyproject.toml", '[tool.harness]\naccepted-races = ["racy:load", "racy:gone"]')
    ran = suite.run(FLAG, ENOUGH, "-n2", "-k", "look_up or test_load")
    assert {name: (one["outcome"], one["race"]["accepted"]) for name, one in races(ran).items()} == {
        "racy:look_up": ("failed", False),
        "racy:load": ("skipped", True),
    }
    assert list(ran.tests.values()).count("Failure") == 1 and len(ran.report["results"]) == 2
    assert len(races(ran)["racy:look_up"]["race"]["tests"]) == 2 and "racy:gone" in ran.out
    assert set(races(suite.run(FLAG, "--lf"))) == {"racy:look_up"}
    assert suite.run(FLAG, "-k", "test_load").status == 0


def test_a_spent_budget_sets_tests_aside(suite):
    add(suite, "sound")
    ran = suite.run(FLAG, "--harness-budget=0.01", "-k", "pure or locked")
    assert (ran.status, set(statuses(ran).values())) == (0, {"set_aside"})


def test_a_suite_that_cannot_be_collected_again_is_an_error(suite):
    suite.write("conftest.py", "import os\nassert not os.environ.get('HARNESS_EXPLORING'), 'only once'")
    suite.write("test_it.py", "def test_one(): pass\ndef test_two(): pass")
    ran = suite.run(FLAG)
    assert ran.status == 1 and [one["outcome"] for one in ran.report["results"]] == ["error"]
    assert "only once" in ran.out and set(statuses(ran).values()) == {"set_aside"}


@pytest.mark.parametrize("value", ["3", '["look_up"]'])
def test_a_wrong_list_of_accepted_races_is_refused(suite, value):
    suite.write("pyproject.toml", f"[tool.harness]\naccepted-races = {value}")
    ran = suite.run(FLAG)
    assert ran.status == pytest.ExitCode.USAGE_ERROR and "accepted-races" in ran.out


def test_a_suite_is_collected_once_for_all_its_searches(suite):
    suite.write_counter()
    suite.write("conftest.py", "with open('starts', 'a') as file: file.write('!')")
    for name in ("test_a.py", "test_b.py"):
        suite.write(name, "from counter import count\ndef test_1(): count(2, True)\ndef test_2(): count(3, True)")
    ran = suite.run("--harness-explore=5", "--harness-leaks")
    assert ran.status == 0 and [one["outcome"] for one in ran.report["results"]] == ["passed"] * 4
    assert (suite.folder / "starts").read_text() == "!!"
