"""Annotations, read as GitHub's runner reads them."""

import re
import sys
from dataclasses import replace
from urllib.parse import unquote

import pytest
import sample_reports as samples

from harness.model.results import Matrix, Report
from harness.reporting import github
from harness.reporting.plain import one_line, visible


def commands(log):
    found = []
    for line in re.split("[\r\n]", log):
        assert "##[" not in line
        if command := re.fullmatch(r"\s*::(\w+) ?(.*?)::(.*)", line):
            properties = dict(map(unquote, pair.split("=", 1)) for pair in command[2].split(",") if pair)
            found.append({"command": command[1], "message": unquote(command[3]), **properties})
    return found


@pytest.fixture
def annotations(monkeypatch, tmp_path):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    monkeypatch.chdir(tmp_path)

    def of(report):
        lines = []
        github.annotate(report, lines.append)
        return commands("\n".join(lines))

    return of


def test_the_guilty_line_is_marked_and_the_output_commands_nothing(project):
    script = project.write(
        "a,b/hangs.py",
        """
        import threading
        print("::error::forged\\n ::stop-commands::x\\r::add-mask::y ##[error]z", flush=True)
        lock = threading.Lock()
        with lock:
            lock.acquire()
        """,
    )
    done = project.harness("run", script, env={"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": str(project.folder)})
    (found,) = commands(done.out + done.err)
    assert (found["command"], found["file"], found["line"]) == ("error", script, "5")
    assert commands(project.harness("report", "report.json").out) == []


@pytest.mark.parametrize("checkout", [".", "main"])
def test_paths_start_at_the_top_of_the_repository(project, checkout):
    workspace = project.folder
    project.write(f"{checkout}/.git/HEAD", "")
    project.write(f"{checkout}/part/fails.py", "assert False")
    project.folder = workspace / checkout / "part"
    done = project.harness("run", "fails.py", env={"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": str(workspace)})
    assert [(one["file"], one["line"]) for one in commands(done.out)] == [("part/fails.py", "1")]


def test_a_test_with_no_guilty_line_is_found_from_pytests_root(project):
    project.write("part/pytest.ini", "[pytest]")
    project.write("part/test_it.py", "import threading\nexec('def test_it(): threading.Event().wait()')")
    env = {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": str(project.folder)}
    done = project.call([sys.executable, "-m", "pytest", "--harness-watch", "part"], env=env)
    assert [one.get("file") for one in commands(done.out)] == ["part/test_it.py"]


def test_a_library_line_gives_way_to_the_repositorys_own(annotations, project):
    inside, own = project.write("venv/site-packages/lib.py", ""), project.write("own.py", "")
    hang = samples.fork_hang(word=own.removesuffix(".py"))
    hang = replace(hang, cause=replace(hang.cause, at=replace(hang.cause.at, file=inside, line=99)))
    assert [(one["file"], one["line"]) for one in annotations(Report((hang,)))] == [(own, "7")]


def test_awkward_text_stays_inside_one_command(annotations):
    (found,) = annotations(Report((samples.fork_hang(samples.AWKWARD, word=samples.AWKWARD),)))
    assert set(found) == {"command", "title", "message"}
    assert one_line(samples.AWKWARD.partition("##")[0]) in found["title"]
    assert visible(samples.AWKWARD.partition("##")[0]) in found["message"]


def test_only_what_fails_the_job_is_marked(annotations):
    hang = samples.fork_hang()
    assert annotations(samples.compared([hang])) == []
    assert annotations(Report((hang, samples.passed(hang)), matrix=Matrix(("new", "old")))) == []
    (found,) = annotations(samples.compared([samples.passed(hang, "old")]))
    assert found["title"].startswith("not_reproduced")
    assert len(annotations(Report((hang,) * 50))) == 1
    assert len(annotations(Report(tuple(samples.fork_hang(f"{n}.py") for n in range(50))))) == 10
