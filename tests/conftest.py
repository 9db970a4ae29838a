"""Run the real `harness` command on files that a test writes."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
import warm_start

from harness.builds import interpreters
from harness.model.errors import BuildError

HARD_LIMIT = 200
BUILDS = ["3.7", "3.11", "3.12", "3.13", "3.14", "3.14t", "3.15"]

# For `ci`, which is not installed. It comes last, so that `harness` is the installed one here as in the subprocesses.
sys.path.append(str(Path(__file__).parents[1]))
# The tests start thousands of interpreters, and without this each pytest among them compiles its plugins anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# A shell starts its background jobs deaf to Ctrl-C, and the programs that the tests interrupt would inherit that.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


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


def _inherited(env=()):
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "GITHUB_"))}
    variables["PYTEST_ADDOPTS"] = "-p no:anyio"  # That plugin imports trio, which is a third of each pytest's start.
    return {name: os.fspath(value) for name, value in {**variables, **dict(env)}.items()}


class Project:
    """An empty folder in which a user works."""

    def __init__(self, folder, warm=()):
        self.folder, self._warm = folder, warm

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return name

    def start(self, argv, env=(), **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.Popen(
            [str(word) for word in argv],
            cwd=self.folder,
            env=_inherited(env),
            start_new_session=True,
            encoding="utf-8",
            errors="replace",
            **options,
        )

    def call(self, argv, input=None, **options):
        return self._done(self._communicate, argv, input, options)

    def _communicate(self, argv, input, options):
        with self.start(argv, **{"stdin": subprocess.PIPE} if input is not None else {}, **options) as process:
            try:
                out, err = process.communicate(input, timeout=HARD_LIMIT)
            except BaseException:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        return process.returncode, out, err

    def _done(self, run, *arguments):
        report = self.folder / "report.json"
        report.unlink(missing_ok=True)
        status, out, err = run(*arguments)
        print(out, err)  # shown if the test fails
        return Done(status, out, err, json.loads(report.read_bytes()) if report.exists() else None)

    def harness(self, command, *words, **options):
        wants_report = command in ("run", "compare", "matrix", "bisect", "replay")
        return self.module("harness", command, *["--json", "report.json"] * wants_report, *words, **options)

    def module(self, name, *words, **options):
        """`python -m NAME`. With options for `Popen`, or variables that Python reads as it starts, it starts cold."""
        variables = _inherited(options.get("env", ()))
        if name in self._warm and options.keys() <= {"env"} and self._warm[name].suits(variables):
            return self._done(self._warm[name].run, [*map(str, words)], str(self.folder), variables, HARD_LIMIT)
        return self.call([sys.executable, "-m", name, *words], **options)

    def run_source(self, source, *words, **options):
        return self.harness("run", *words, self.write("program.py", source), **options)

    def pytest(self, *words, **options):
        return self.module("pytest", "-p", "no:cacheprovider", *words, **options)


@pytest.fixture(scope="session")
def warm_server():
    servers = {module: warm_start.Server(module, _inherited()) for module in warm_start.PRELOADED}
    yield servers
    for server in servers.values():
        server.close()


@pytest.fixture
def project(tmp_path, warm_server):
    return Project(tmp_path, warm_server)


@pytest.fixture
def c_compiler():
    """For a test of `--native`."""
    if not shutil.which("gcc"):
        pytest.skip("it needs gcc")


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """Run a compiler's command once, and give the path of the library. Without that compiler the test is skipped."""

    @cache
    def compile_once(name, compiler, *words):
        if not shutil.which(compiler):
            pytest.skip(f"it needs {compiler}")
        library = tmp_path_factory.mktemp("native") / name
        subprocess.run([compiler, *words, "-o", library], check=True)
        return library

    return compile_once


@pytest.fixture
def short_folder():
    """For TMPDIR. multiprocessing puts sockets there, whose paths hold only 107 bytes, and `tmp_path` takes most."""
    with tempfile.TemporaryDirectory(prefix="t", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@pytest.fixture
def side_by_side(tmp_path_factory, warm_server, subtests):
    """For cases that mostly sleep: `side_by_side(check, cases)` calls `check(project, case)` for several at a time.

    Each has a folder of its own, and is reported as a subtest.
    """

    def run(check, cases, at_once=8):
        with ThreadPoolExecutor(at_once) as pool:
            runs = []
            for case in cases:
                runs.append((case, pool.submit(check, Project(tmp_path_factory.mktemp("case"), warm_server), case)))
                time.sleep(0.1)  # starting is the part that needs a core
        for case, one in runs:
            with subtests.test(str(case)):
                one.result()

    return run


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


def pytest_collection_modifyitems(config, items):
    """The matrix of interpreters is CI's. Elsewhere a test runs on this version, or else on the first that it names."""
    if os.environ.get("HARNESS_TEST_ALL_PYTHONS"):
        return
    versions = {item: _version_of(item) for item in items if _version_of(item)}
    running, chosen = "{}.{}".format(*sys.version_info), {}
    for item, version in versions.items():
        if item.function not in chosen or version == running:
            chosen[item.function] = version
    others = {item for item, version in versions.items() if version != chosen[item.function]}
    config.hook.pytest_deselected(items=list(others))
    items[:] = [item for item in items if item not in others]


def _version_of(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return parameters.get("each_python") or parameters.get("version")


@pytest.fixture(params=BUILDS)
def each_python(request, python):
    """Repeats the test for each interpreter whose insides differ. It is a path, for `--build`."""
    return python(request.param)
