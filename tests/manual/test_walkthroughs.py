"""Follow the manual's examples as they are written. The README and the tutorial need the package index."""

import os
import re
import shlex
import shutil
import sys
import sysconfig

import pytest
from pages import ROOT, blocks


def comparable(text):
    """Without what differs between runs: process ids, times, padding, and where the checkout is."""
    return " ".join(re.sub(r"(?<![\w=.])[\d.]*\d(?!\d| fixed)", "0", text.replace(f"{ROOT}/", "")).split())


class Reader:
    """Does what each fenced block says, by its language."""

    def __init__(self, project):
        self.project, self.commands = project, []

    def follow(self, page, *, only_output=False):
        file = None
        for block in blocks(page):
            if block.type == "inline":
                file = next(reversed(re.findall(r"`([\w/]+\.(?:py|cpp))`:$", block.content)), None)
            elif block.info in ("python", "cpp"):
                self.project.write(file, block.content)
            elif block.info == "diff":
                self._edit(self.project.folder / file, block.content)
            elif block.info == "console":
                self._compare(*block.content.removeprefix("$ ").split("\n", 1))
            elif block.type == "fence" and not only_output:
                assert block.info == "sh"
                for command in re.split(r"&&|\n", block.content.strip()):
                    self._obey(shlex.split(command, comments=True))

    def _edit(self, path, diff):
        old, new = ("".join(re.findall(rf"(?m)^\{sign}(.*\n)", diff)) for sign in "-+")
        assert path.read_text().count(old) == 1
        path.write_text(path.read_text().replace(old, new))

    def _obey(self, words):
        if words[0] == "cd":
            self.project.folder /= words[1]
        elif words[:2] != ["pip", "install"]:  # .ci/run covers that
            assert self._call(words).status == 0

    def _compare(self, command, shown):
        done = self._call(shlex.split(command))
        expects_findings = command.startswith(("harness run", "pytest --harness-"))
        assert done.status == int(expects_findings and not shown.startswith("PASSED"))
        rest = comparable(done.out)
        for part in filter(None, map(comparable, re.split(r"(?m)^\.\.\.$", shown))):
            assert part in rest
            rest = rest.partition(part)[2]

    def _call(self, words):
        self.commands.append(" ".join(words[:2]))
        return self.project.call(words)


@pytest.fixture
def reader(project, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    monkeypatch.setenv("HARNESS_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    return Reader(project)


def test_the_readme_shows_what_its_commands_do(reader, project):
    shutil.copytree(ROOT / "scenarios", project.folder / "scenarios")
    assert project.call([sys.executable, "-m", "uv", "pip", "install", "--target=.", "sqlparse==0.4.4"]).status == 0
    reader.follow("README.md", only_output=True)
    assert {"harness compare", "harness run", "pytest --harness-thread-safety"} <= set(reader.commands)


def test_ci_runs_the_readmes_other_commands_as_they_are_typed():
    lines = [line for block in blocks("README.md") if block.info == "sh" for line in block.content.splitlines()]
    in_ci = re.findall(r"(?m)^as_typed '(.*)'", (ROOT / ".ci" / "run").read_text())
    assert in_ci == [line.partition("#")[0].strip() for line in lines] != []


def test_the_tutorial_leads_to_fixed_and_a_report_that_shows_why(reader, project):
    reader.follow("docs/tutorial.md")
    page = (project.folder / "report.html").read_text(encoding="utf-8")
    assert all(words in page for words in ("lock_held_at_fork", "Who waits for whom", "LOST IN FORK", "writer"))
    assert "**fixed**" in (project.folder / "summary.md").read_text(encoding="utf-8")


def test_the_other_pages_show_what_their_examples_do(reader, side_by_side):
    def check(project, page):
        own = Reader(project)
        own.follow(f"docs/{page}.md", only_output=True)
        assert own.commands

    pages = ["hang-proof", "causes", "scenarios", "new-scenario", "exploring", "asyncio", "thread-safety", "pytest"]
    side_by_side(check, [*pages, "any-suite", "processes"])


@pytest.mark.skipif(not shutil.which("g++"), reason="it needs g++")
def test_the_page_on_native_threads_leads_from_a_hang_to_a_pass(reader):
    reader.follow("docs/native.md")
    assert reader.commands.count("harness run") >= 3
