"""What --native preloads, where, and what it says when it cannot."""

import json
import sys
from pathlib import Path

import pytest

from harness.builds import native_library

PRELOADED = "any('harness-native' in line for line in open('/proc/self/maps'))"


def test_only_the_option_preloads(project, c_compiler):
    assert project.run_source(f"assert not {PRELOADED}").outcome == "passed"
    assert project.run_source(f"assert {PRELOADED}", "--native").outcome == "passed"


def test_the_users_own_libraries_come_first():
    assert native_library.added_to("libasan.so /old/harness-native-1.so:b.so", "/new.so") == "libasan.so:b.so:/new.so"


def test_a_scenario_asks_for_it(project, c_compiler):
    source = "from harness import scenario\n@scenario(native={})\ndef has_it():\n    assert " + PRELOADED
    assert project.run_source(source.format(True)).outcome == "passed"
    done = project.run_source(source.format("'yes'"))
    assert done.outcome == "error" and "True or False" in done.result["message"]


def test_a_replay_preloads_by_itself(project, c_compiler):
    found = project.run_source(f"assert not {PRELOADED}", "--native", "--explore", "2")
    path = found.result["exploration"]["replay"]
    assert json.loads(Path(path).read_text())["native"] is True
    assert project.harness("replay", path).outcome == "failed"


@pytest.mark.parametrize("compiler", ["", "no-such-compiler", "/bin/false", "'"])
def test_without_a_compiler_only_the_option_is_an_error(project, compiler):
    bare = {"PATH": str(project.folder), "CC": compiler, "HARNESS_CACHE_DIR": str(project.folder / "cache")}
    done = project.run_source("pass", "--native", env=bare)
    assert done.outcome == "error" and "CC" in done.result["message"]
    if not compiler:
        assert project.run_source("pass", env=bare).outcome == "passed"


def test_a_program_that_calls_pytest_is_never_started_again(project, c_compiler):
    project.write("test_it.py", "def test_it(): pass")
    calls = "import pytest, sys; print('begun'); sys.exit(pytest.main(['--harness-watch', '--harness-native']))"
    done = project.call([sys.executable, "-c", calls])
    assert (done.status, done.out.count("begun")) == (pytest.ExitCode.USAGE_ERROR, 1)
    assert "LD_PRELOAD=" in done.err
