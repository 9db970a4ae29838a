"""Run the real `harness` command on files that a test writes."""

import json
import os
import signal
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

from harness.builds import interpreters
from harness.errors import BuildError

HARD_LIMIT = 200
BUILDS = ["3.7", "3.11", "3.12", "3.13", "3.14", "3.14t"]

# For `ci`, which is not installed. It comes last, so that `harness` is the installed one here as in the subprocesses.
sys.path.append(str(Path(__file__).parents[1]))
# The tests start thousands of interpreters, and without this each pytest among them compiles its plugins anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@dataclass
class Done:
    status: int
    out: str
    err: str
    report: dict | None

    @property
    def result(self):
        assert self.report, self.out + self.err
        (only,) = self.report["results"]
        return only

    @property
    def outcome(self):
        return self.result["outcome"]

    @property
    def cause(self):
        return (self.result["cause"] or {}).get("kind")

    @property
    def verdicts(self):
        assert self.report, self.out + self.err
        return [comparison["verdict"] for comparison in self.report["comparisons"]]


class Project:
    """An empty folder in which a user works."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return name

    def start(self, argv, env=(), **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        variables = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "GITHUB_"))}
        return subprocess.Popen(
            [str(word) for word in argv],
            cwd=self.folder,
            env={**variables, **dict(env)},
            start_new_session=True,
            encoding="utf-8",
            errors="replace",
            **options,
        )

    def call(self, argv, input=None, **options):
        report = self.folder / "report.json"
        report.unlink(missing_ok=True)
        with self.start(argv, **{"stdin": subprocess.PIPE} if input is not None else {}, **options) as process:
            try:
                out, err = process.communicate(input, timeout=HARD_LIMIT)
            except BaseException:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        print(out, err)  # shown if the test fails
        return Done(process.returncode, out, err, json.loads(report.read_bytes()) if report.exists() else None)

    def harness(self, command, *words, **options):
        wants_report = command in ("run", "compare", "matrix", "bisect", "replay")
        report = ["--json", "report.json"] if wants_report else []
        return self.call([sys.executable, "-m", "harness", command, *report, *words], **options)

    def run_source(self, source, *words, **options):
        return self.harness("run", *words, self.write("program.py", source), **options)

    def pytest(self, *words, **options):
        return self.call([sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *words], **options)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@cache
def _interpreter(version):
    try:
        return interpreters.find(f"python{version}").path
    except BuildError:
        return None


@pytest.fixture(scope="session")
def python():
    """Find an interpreter by version. Without it the test is skipped, or fails where all of them are promised."""

    def find(version):
        if path := _interpreter(version):
            return path
        if os.environ.get("HARNESS_TEST_ALL_PYTHONS"):
            pytest.fail(f"Python {version} is not installed. ci/install-tools must provide it.", pytrace=False)
        pytest.skip(f"Python {version} is not installed")

    return find


@pytest.fixture(params=BUILDS)
def each_python(request, python):
    """Repeats the test for each interpreter whose insides differ. It is a path, for `--build`."""
    return python(request.param)
