"""A slice of the programs that are correct by construction."""

import sys
from pathlib import Path


def test_correct_programs_pass(project):
    argv = [sys.executable, "-m", "ci.generated_programs", "--count", "10"]
    assert project.call(argv, env={"PYTHONPATH": str(Path(__file__).parents[2])}).status == 0
