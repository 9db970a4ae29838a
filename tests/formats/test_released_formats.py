"""Files that a release has written keep working. Never edit them: add one for each new format."""

import json
import shutil
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def holds(new, old):
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("path", sorted(HERE.glob("report-*.json")), ids=lambda path: path.stem)
def test_a_stored_report_opens_whole(project, path):
    assert holds(project.harness("report", path, "--json", "report.json").report, json.loads(path.read_text()))


def replay(project, python, saved):
    shutil.copy(HERE / saved["target"][0], project.folder)
    build = python(saved["python"].rpartition(".")[0])
    return project.harness("replay", "--build", build, project.write("saved.json", json.dumps(saved)))


@pytest.mark.parametrize("path", sorted(HERE.glob("replay-*.json")), ids=lambda path: path.stem)
def test_a_stored_schedule_is_followed(project, python, path):
    done = replay(project, python, json.loads(path.read_text()))
    assert done.outcome == "failed"
    assert "was followed" in done.result["exploration"]["summary"]


def test_an_old_schedule_needs_the_rules_of_its_format(project, python):
    saved = json.loads((HERE / "replay-1-methods-3.13.json").read_text())
    result = replay(project, python, {**saved, "harness_replay": 2}).result
    assert "diverged" in result["message"] + result["exploration"]["summary"]
