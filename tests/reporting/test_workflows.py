"""The GitHub workflows: actionlint accepts them, and the one for users does its job on a real repository."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from workshop import BUGGY, FIXED, TEST, offline_workshop  # noqa: F401  (the `shop` fixture)

ROOT = Path(__file__).parents[2]
FOR_USERS = ROOT / "ci" / "regression-test.yml"
SCENARIO = "import lib\nfrom harness import scenario\n@scenario\ndef it():\n    assert lib.OK\n"
SEARCHED = SCENARIO.replace("@scenario", "@scenario(explore=2)")


def test_actionlint_accepts_them():
    if not shutil.which("actionlint"):
        pytest.skip("actionlint is not on PATH; conda-forge has it, and `go install` builds it")
    workflows = [FOR_USERS, *(ROOT / ".github" / "workflows").glob("*.yml")]
    done = subprocess.run(["actionlint", *workflows], capture_output=True, text=True, timeout=100)
    assert done.returncode == 0, done.stdout + done.stderr


def test_it_needs_nothing_that_a_pull_request_from_a_fork_lacks():
    workflow = yaml.safe_load(FOR_USERS.read_text())
    assert not re.findall(r"\b(?:vars|secrets)[.[]", str(workflow))
    assert set(workflow["permissions"].values()) == {"read"}
    assert "HARNESS_SOURCE" in workflow["env"]


@pytest.mark.parametrize(
    ("change", "status", "verdicts"),
    [
        ({"lib.py": FIXED, "scenarios/new one.py": SEARCHED, "tests/test_new.py": TEST}, 0, ["fixed", "fixed"]),
        ({"lib.py": FIXED, "scenarios/weak.py": SCENARIO.replace("lib.OK", "lib")}, 1, ["not_reproduced"]),
        ({"lib.py": FIXED}, 1, []),
    ],
)
def test_a_pull_request_needs_a_test_that_fails_on_its_base(shop, change, status, verdicts):
    shop.offer_pytest()
    shop.repository()
    shop.commit({"lib.py": BUGGY, "scenarios/old.py": SCENARIO.replace("lib.OK", "lib")})
    shop.git("branch", "fix")
    base = shop.commit({"lib.py": FIXED})  # the base branch has moved on; the comparison is with where it was left
    shop.git("switch", "-q", "fix")
    shop.commit(change)
    (job,) = yaml.safe_load(FOR_USERS.read_text())["jobs"].values()
    (script,) = [step["run"] for step in job["steps"] if "BASE" in step.get("env", {})]
    (summary := shop.outside / "summary").touch()
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    env = {"BASE": base, "RUNNER_TEMP": str(shop.outside), "GITHUB_STEP_SUMMARY": str(summary), "PATH": path}
    assert shop.project.call(["bash", "-e", "-c", script], env=env).status == status
    assert [line.split()[-1] for line in summary.read_text().splitlines() if line.startswith("## ")] == verdicts
    assert len(list(shop.outside.glob("harness-report/*.html"))) == len(verdicts)
    assert len(list(shop.outside.glob("harness-report/replays/*.json"))) == (SEARCHED in change.values())
