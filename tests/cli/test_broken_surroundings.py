"""Closed and full streams, deleted folders, absurd numbers and absurd nesting give a message, and lose nothing."""

import json
import os
import shlex
import sys
from pathlib import Path

import pytest

from harness import config
from harness.cli import arguments
from harness.model.errors import UsageError
from harness.reporting import document

FORMATS = Path(__file__).parents[1] / "formats"
HUGE = "9" * 400


def in_shell(project, line):
    done = project.call(["sh", "-c", f'harness() {{ {shlex.quote(sys.executable)} -m harness "$@"; }}; {line}'])
    assert "Traceback" not in done.out + done.err and "Exception ignored" not in done.err
    return done


@pytest.mark.parametrize(
    ("redirection", "status"),
    [(">&-", 3), (">/dev/full", 3), ("2>&-", 0), ("2>/dev/full", 0), ("<&-", 0), ("<&- >&- 2>&-", 3)],
)
def test_a_broken_stream_costs_neither_the_run_nor_its_report(project, redirection, status):
    project.write("it.py", "import sys; print('out' * 9999, sys.stdin.read()); print('err', file=sys.stderr)")
    done = in_shell(project, f"harness run --json report.json it.py {redirection}")
    assert (done.status, done.outcome, done.result["stderr"]["head"]) == (status, "passed", "err\n")
    assert ("standard output" in done.err) == redirection.startswith(">")


def test_help_that_cannot_be_written_is_an_error(project):
    assert in_shell(project, "harness --help >/dev/full").status == 3


def test_progress_that_cannot_be_shown_does_not_end_the_runs(project):
    done = in_shell(project, "harness run --json report.json --runs 3 -- true 2>/dev/full")
    assert (done.status, len(done.report["results"])) == (0, 3)


def test_a_reader_that_has_left_ends_it_quietly(project):
    read, write = os.pipe()
    os.close(read)
    done = project.run_source("print(1)", stdout=write)
    os.close(write)
    assert (done.status, done.err, done.outcome) == (141, "", "passed")


def test_a_slow_reader_of_a_non_blocking_pipe_gets_everything(project):
    read, write = os.pipe()
    os.set_blocking(write, False)
    argv = [sys.executable, "-m", "harness", "run", project.write("it.py", "print('~' * 120_000)")]
    with project.start(argv, stdout=write) as process, open(read, "rb", 0) as pipe:
        os.close(write)
        assert sum(part.count(b"~") for part in iter(lambda: pipe.read(16), b"")) == 120_000
    assert process.returncode == 0


def test_a_working_folder_that_is_gone_is_named(project):
    done = in_shell(project, "mkdir gone; cd gone; rmdir ../gone; harness run -- true")
    assert done.status == 2 and "working folder" in done.err


def test_a_target_that_deletes_the_working_folder_keeps_its_report(project):
    project.write("it.py", "import os, threading\nos.rmdir(os.getcwd())\nthreading.Event().wait()")
    done = in_shell(project, f"mkdir gone; cd gone; harness run --runs 2 --json r.json {project.folder}/it.py")
    results = json.loads((project.folder / "gone/r.json").read_text())["results"]
    assert [one["outcome"] for one in results] == ["hung", "error"] and "it.py" in done.out


def test_a_report_that_fails_does_not_cost_the_others(project):
    project.write("it.py", "")
    done = in_shell(project, "harness run --json /dev/full --markdown it.md it.py")
    assert done.status == 3 and "/dev/full" in done.err and "it.py" in (project.folder / "it.md").read_text()


@pytest.mark.parametrize("path", ["/proc/it.xml", "x" * 300, "program.py/it.xml"], ids=["proc", "long", "in a file"])
def test_a_report_that_cannot_be_written_is_refused_before_the_run(project, path):
    done = project.run_source("print('ran')", "--junit", path)
    assert (done.status, done.out) == (2, "") and path in done.err


@pytest.mark.parametrize("seconds", ["1e30", HUGE], ids=["1e30", "400 digits"])
def test_an_enormous_timeout_is_no_deadline_and_its_command_runs_again(project, seconds):
    done = project.run_source("raise ValueError", "--timeout", seconds)
    assert done.outcome == "failed"
    assert arguments.parse(shlex.split(done.result["command"])[1:]).timeout == config.LONGEST_TIMEOUT


@pytest.mark.parametrize("option", ["--timeout", "--runs", "-n", "--explore", "--seed"])
def test_numbers_that_mean_nothing_are_refused(option):
    too_many = [HUGE] if option in ("--runs", "-n", "--explore") else []
    for text in ["nan", "inf", "-1", "", "1e-999", "²", "1,5", *too_many]:
        with pytest.raises(UsageError, match=option):
            arguments.parse(["run", f"{option}={text}", "it.py"])


def test_absurd_settings(tmp_path):
    def load(setting):
        (tmp_path / "pyproject.toml").write_text(f"[tool.harness]\ntimeout{setting}")
        return config.load(str(tmp_path))

    assert load(f"={HUGE}").timeout == config.LONGEST_TIMEOUT
    for setting in ["=nan", "=inf", "=-1", "=" + "[" * 5000 + "]" * 5000, "=" + "{a=" * 5000, ".a" * 990 + "=1"]:
        with pytest.raises(UsageError, match=r"pyproject\.toml"):
            load(setting)


def test_a_report_nested_to_any_depth_is_refused():
    for depth in [*range(900, 1000, 3), 100_000]:
        with pytest.raises(document.Unreadable):
            document.loads('{"schema": 1, "results": [' + "[" * depth + "]" * depth + "]}")


@pytest.mark.parametrize(
    ("field", "value"), [("turns", "[" * 99_999), ("seed", "1e999"), ("timeout", "NaN")], ids=["deep", "huge", "nan"]
)
def test_an_absurd_replay_file_is_refused(project, field, value):
    saved = json.loads((FORMATS / "replay-1.json").read_text())
    project.write("it.json", json.dumps({**saved, field: "HERE"}).replace('"HERE"', value))
    done = in_shell(project, "harness replay it.json")
    assert done.status == 2 and "it.json" in done.err
