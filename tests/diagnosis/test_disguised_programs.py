"""A program keeps its outcome and its cause when it is renamed, commented, wrapped anew and moved."""

import os
import random
import re
from pathlib import Path

import pytest
from disguises import disguised

PROGRAMS = Path(__file__).parent.parent / "programs"
SEEDS = int(os.environ.get("HARNESS_TEST_SEEDS", "0"))


def cases():
    """`# case: CAUSE, TITLE` begins each. The text before the first is shared."""
    shared, *parts = re.split(r"(?m)^# case: (\w+), (.*)\n", (PROGRAMS / "pools_and_workers.txt").read_text())
    found = zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    return {title: (cause, shared + source) for cause, title, source in found}


def proven_programs():
    sources = {path.stem: path.read_text() for path in sorted((PROGRAMS / "hung").glob("*.py"))}
    expected = {name: re.search(r"(?m)^# expect: hung (\w+)", source) for name, source in sources.items()}
    return {name: (found[1], sources[name]) for name, found in expected.items() if found}


CASES, PROVEN = cases(), proven_programs()
SAMPLE = list(PROVEN) if SEEDS else random.Random(17).sample(list(PROVEN), 12)


@pytest.mark.parametrize("seed", range(SEEDS or 1))
@pytest.mark.parametrize("name", [*CASES, *SAMPLE])
def test_a_disguise_changes_no_cause(project, name, seed):
    cause, source = (CASES | PROVEN)[name]
    path, text = disguised(source, random.Random(f"{name} {seed}"))
    done = project.harness("run", project.write(path, text))
    assert (done.outcome, done.cause) == ("hung", cause), text


@pytest.mark.parametrize("name", [name for name, (cause, _) in CASES.items() if cause == "never_signalled"][:2])
def test_a_pools_names_do_not_make_a_pool(project, name):
    assert project.harness("run", project.write("program.py", CASES[name][1])).cause == "never_signalled"
