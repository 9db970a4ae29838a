"""Verdicts, exit statuses, and which scenarios `compare` takes."""

import subprocess
import sys

import pytest

CONFIG = """
    [tool.harness.builds.old]
    env = { SIDE = "0" }
    [tool.harness.builds.new]
    env = { SIDE = "1" }
"""
OWN = """
    from harness import scenario

    @scenario(catches="shared_stream")
    def short(): pass

    @scenario(buggy="reference+shared_stream", fixed="reference")
    def spelt_out(): pass

    @scenario(catches="global_hooks")
    def other(): pass

    @scenario(passes_on="reference+shared_stream")
    def control(): pass
"""


def names(done):
    return [comparison["target"].partition("::")[2] for comparison in done.report["comparisons"]]


def test_every_verdict(project):
    project.write("pyproject.toml", CONFIG)
    project.write(
        "scenarios/verdicts.py",
        """
        import os, threading
        from harness import Outcome, scenario, skip

        @scenario(buggy="old", fixed="new", symptom=Outcome.HUNG, cases={
            "fixed": ("threading.Event().wait()", ""), "wrong_symptom": ("1/0", ""), "still_broken": ("1/0", "1/0"),
            "not_reproduced": ("", ""), "regressed": ("", "1/0"), "inconclusive": ("1/0", "skip('no')"),
            "error": ("import not_installed_anywhere", ""),
        })
        def it(old, new):
            exec([old, new][int(os.environ["SIDE"])])
        """,
    )
    done = project.harness("compare", "-n", "2")
    assert [f"it[{verdict}]" for verdict in done.verdicts] == names(done)
    assert (len(done.verdicts), done.status) == (7, 3)


def test_one_switch_takes_the_bundled_scenarios_that_catch_it(project):
    done = project.harness("compare", "--buggy", "reference+shared_stream")
    assert (done.verdicts, done.status) == (["fixed", "fixed"], 0)
    assert all(line == line.rstrip() for line in (done.out + done.err).splitlines())
    assert project.call(["sh", "-c", f"'{sys.executable}' -m {done.report['results'][0]['command']}"]).status == 1


@pytest.mark.parametrize(
    ("words", "taken"),
    [
        ([], ["short", "spelt_out", "other"]),
        (["--buggy", "reference+shared_stream"], ["short", "spelt_out"]),
        (["--buggy", "reference+all"], ["short", "spelt_out", "other"]),
        (["--buggy", "reference", "--fixed", "reference"], ["short", "spelt_out", "other"]),
        (["--buggy", "reference+shared_stream", "scenarios/own.py::other"], ["other"]),
        (["--buggy", "reference+fork_while_busy"], []),
    ],
)
def test_selection_from_the_users_own_folder(project, words, taken):
    project.write("scenarios/own.py", OWN)
    done = project.harness("compare", *words)
    assert (names(done), done.status) == (taken, 1 if taken else 5)
    assert done.verdicts == ["not_reproduced"] * len(taken)


def test_a_command_is_compared_on_every_run(project):
    project.write("pyproject.toml", CONFIG)
    done = project.harness("compare", "--buggy=old", "--fixed=new", "--runs=2", "--", "sh", "-c", 'test "$SIDE" = 1')
    assert (done.verdicts, done.status, len(done.report["results"])) == (["fixed"], 0, 4)


def test_a_file_that_does_not_compile_is_an_error_without_builds_too(project):
    done = project.harness("compare", project.write("s.py", "from harness import scenario\n@scenario\ndef it(:"))
    assert (done.verdicts, done.status) == (["error"], 3)


def test_the_users_own_engine_by_name(project):
    project.write("engines.py", "def old(): return 1\ndef new(): return 2\ndef broken(): raise ValueError")
    tables = (f'[tool.harness.builds.{name}]\nengine = "engines:{name}"\n' for name in ("old", "new", "broken"))
    project.write("pyproject.toml", "".join(tables))
    project.write("scenarios/s.py", "from harness import scenario\n@scenario\ndef it(engine): assert engine == 2")
    assert project.harness("compare", "--buggy", "old", "--fixed", "new").verdicts == ["fixed"]
    assert project.harness("compare", "--buggy", "broken", "--fixed", "new").verdicts == ["error"]


def test_builds_by_path(project):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.folder / "vieil été"], check=True)
    script = project.write("it.py", "import sys; assert 'vieil' not in sys.prefix")
    assert project.harness("compare", "--buggy", "vieil été", "--fixed", sys.executable, script).verdicts == ["fixed"]
