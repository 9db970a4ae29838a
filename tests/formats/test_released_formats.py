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


@pytest.mark.parametrize("path", sorted(HERE.glob("replay-*.json")), ids=lambda path: path.stem)
def test_a_stored_schedule_is_followed(project, python, path):
    shutil.copy(HERE / "race.py", project.folder)
    done = project.harness("replay", "--build", python("3.11"), path)
    assert done.outcome == "failed"
    assert "was followed" in done.result["exploration"]["summary"]
