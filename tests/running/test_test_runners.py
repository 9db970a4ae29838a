"""A test runner as the target: what its tests came to counts, whatever it prints."""

import json
import sys

import pytest

PASSES = "def test_other(): pass\n"
LOGS_A_MISSING_MODULE = """
import traceback
def test_it():
    try:
        import not_installed_anywhere
    except ImportError:
        traceback.print_exc()
    assert False
"""
WORKER_LACKS_A_MODULE = """
import threading
def test_it():
    done = threading.Event()
    def work():
        import not_installed_anywhere
        done.set()
    threading.Thread(target=work).start()
    done.wait()
"""


@pytest.mark.parametrize(
    ("source", "options", "outcome"),
    [
        ("def test_it(): import not_installed_anywhere\n", ["--color=yes", "--tb=no"], "error"),
        ("def test_it(): import not_installed_anywhere\n", ["-n", "1"], "error"),
        ("def test_it(no_such_fixture): pass\n", ["--color=yes"], "error"),
        (WORKER_LACKS_A_MODULE, [], "error"),
        (LOGS_A_MISSING_MODULE, [], "failed"),
        ("import pytest\ndef test_it(): pytest.skip()\n", ["-qq", "--color=yes"], "skipped"),
        ("import pytest\n@pytest.mark.xfail\ndef test_it(): assert False\n", [], "skipped"),
        (
            "import os\ndef test_it(): assert 'PYTEST_PLUGINS' not in os.environ\n",
            ["-W", "error", "-p", "no:asyncio"],
            "passed",
        ),
    ],
    ids=["import", "xdist", "fixture", "thread", "logged", "skip", "xfail", "environment"],
)
def test_pytest_outcomes(project, source, options, outcome):
    assert project.harness("run", "--", "pytest", *options, project.write("test_it.py", source)).outcome == outcome


def test_unittest_that_skips_everything_is_skipped(project):
    project.write("test_it.py", "import unittest\nclass It(unittest.TestCase):\n def test(self): self.skipTest('no')\n")
    assert project.harness("run", "--", "python", "-m", "unittest", "test_it").outcome == "skipped"


def name_two_builds(project):
    for name in ("old", "new"):
        with open(project.folder / "pyproject.toml", "a") as file:
            file.write(f"[tool.harness.builds.{name}]\npython = {json.dumps(sys.executable)}\nenv.SIDE = '{name}'\n")


@pytest.mark.parametrize(("on_the_new", "verdict"), [("pytest.skip()", "inconclusive"), ("return", "fixed")])
def test_the_test_that_hung_must_run_on_the_fixed_build(project, on_the_new, verdict):
    name_two_builds(project)
    body = f"    if os.environ['SIDE'] == 'new': {on_the_new}\n    threading.Event().wait()\n"
    project.write("test_it.py", f"import os, threading, pytest\n{PASSES}def test_it():\n{body}")
    assert project.harness("compare", "--buggy", "old", "--fixed", "new", "--", "pytest").verdicts == [verdict]


WITH_SUBTESTS = """
import os, threading, unittest
def step(number):
    action = {%r: %r, %r: %r}[os.environ["SIDE"]][number]
    if action == "s": raise unittest.SkipTest("not here")
    if action == "h": threading.Event().wait()
    assert action != "f"
def test_fixture(subtests):
    for number in range(3):
        with subtests.test(number=number, thing=object()): step(number)
def test_unnamed(subtests):
    for number in range(3):
        with subtests.test(): step(number)
class It(unittest.TestCase):
    def test_method(self):
        for number in range(3):
            with self.subTest(number=number): step(number)
"""
PYTEST, UNITTEST = "pytest --disable-plugin-autoload -k ", "python -m unittest test_it"


@pytest.mark.parametrize(
    ("command", "old", "new", "verdict"),
    [  # Each letter is a subtest that passes, fails, hangs or is skipped.
        (PYTEST + "fixture", "pfp", "psp", "inconclusive"),
        (PYTEST + "fixture", "php", "psp", "inconclusive"),
        (PYTEST + "fixture", "sfp", "spp", "fixed"),
        (PYTEST + "unnamed", "pfp", "psp", "inconclusive"),
        (PYTEST + "method", "pfp", "psp", "inconclusive"),
        (UNITTEST, "pfp", "psp", "inconclusive"),
        (UNITTEST, "pfs", "pps", "fixed"),
    ],
)
def test_the_subtest_that_failed_must_pass_on_the_fixed_build(project, command, old, new, verdict):
    name_two_builds(project)
    project.write("test_it.py", WITH_SUBTESTS % ("old", old, "new", new))
    assert project.harness("compare", "--buggy", "old", "--fixed", "new", "--", *command.split()).verdicts == [verdict]


@pytest.mark.parametrize(("new", "verdict"), [("psp", "inconclusive"), ("ppp", "fixed")])
def test_that_holds_in_a_search_too(project, new, verdict):
    name_two_builds(project)
    project.write("test_it.py", WITH_SUBTESTS % ("old", "pfp", "new", new))
    words = "--explore", "3", "--", *PYTEST.split(), "fixture"
    assert project.harness("compare", "--buggy", "old", "--fixed", "new", *words).verdicts == [verdict]


@pytest.mark.parametrize("target", ["test_it.py", "test_it.py::test_other"])
def test_a_file_of_tests_is_no_script(project, target):
    project.write("test_it.py", PASSES)
    done = project.harness("run", target)
    assert done.status == 2
    assert f"-- pytest {target}" in done.err


def test_a_report_never_replaces_a_script(project):
    done = project.harness("run", "--html", project.write("one.py", "pass\n"), project.write("two.py", "pass\n"))
    assert (done.status, (project.folder / "one.py").read_text()) == (2, "pass\n")
