"""Floods, odd bytes, odd paths, odd arguments and misspellings."""

import json
import sys

import pytest

SCENARIO = "from harness import scenario\n@scenario\ndef survives(): pass"


def test_a_gigabyte_of_output_costs_bounded_memory(project):
    project.write(
        "measure.py",
        """
        import resource, sys
        from harness.cli.main import main
        main(["run", "--json", "report.json", "--", "sh", "-c", "echo first; head -c 1073741824 /dev/zero; echo last"])
        open("peak", "w").write(str(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))
        """,
    )
    output = project.call([sys.executable, "measure.py"]).result["stdout"]
    assert output["head"].startswith("first") and output["tail"].endswith("last\n")
    assert len(output["head"]) + output["omitted"] + len(output["tail"]) == 2**30 + 11
    assert int((project.folder / "peak").read_text()) < 500 * (2**20 if sys.platform == "darwin" else 2**10)


def test_bytes_that_are_not_text_cannot_drive_the_terminal(project):
    done = project.run_source(r"import os; os.write(1, b'\xff\x00\x1b[2J\n::error::x\n'); raise OSError('\udcff')")
    assert done.outcome == "failed"
    assert done.result["stdout"]["head"].startswith("\\xff")
    assert "\x1b" not in done.out and "\n::error" not in done.out


@pytest.mark.parametrize("env", [{}, {"LC_ALL": "C"}])
def test_paths_with_spaces_and_accents(project, env):
    path = project.write("mes scénarios/déjà vu.py", SCENARIO.replace("pass", "assert 'é' == 'e'"))
    (scratch := project.folder / "brouillon é").mkdir()
    done = project.harness("run", f"{path}::survives", env={**env, "TMPDIR": str(scratch)})
    assert (done.outcome, done.result["target"]) == ("failed", f"{path}::survives")


def test_standard_input_is_passed_on(project):
    assert project.run_source("print(input()[::-1])", input="abc\n").result["stdout"]["head"] == "cba\n"


@pytest.mark.parametrize("words", [["--json", "x", "-n", "--help"], ["--"], ["--", "--", "a b", ""], ["-v", "--"]])
def test_all_after_the_script_is_the_scripts(project, words):
    script = project.write("it.py", "import json, sys; print(json.dumps(sys.argv[1:]))")
    for target in ([script], ["--", "python", script]):
        assert json.loads(project.harness("run", *target, *words).result["stdout"]["head"]) == words


@pytest.mark.parametrize(
    ("words", "nearest"),
    [
        (["comprae"], "compare"),
        (["run", "--timeuot", "3", "it.py"], "--timeout"),
        (["run", "--build", "refrence", "it.py"], "'reference'"),
        (["compare", "--buggy", "reference+shared_steam"], "shared_stream"),
        (["run", "it.py::survive"], "survives"),
        (["run", "its.py"], "it.py"),
        (["run", "--timeout", "0", "it.py"], ""),
        (["run", "--json", ".", "it.py"], ""),
        (["compare", "it.py"], ""),
        (["run", "--"], ""),
    ],
)
def test_wrong_usage_names_the_nearest_right_one(project, words, nearest):
    project.write("it.py", SCENARIO)
    done = project.harness(*words)
    assert done.status == 2 and nearest in done.err and "Traceback" not in done.err
