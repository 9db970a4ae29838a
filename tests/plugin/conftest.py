"""Run pytest on a suite that a test writes, and read back what became of each test and of its processes."""

import os
import shlex
import sys
import time
from contextlib import suppress
from dataclasses import dataclass

import junitparser
import psutil
import pytest

COUNTER = """
    import contextlib, threading

    class Counter:
        value = 0

        def add(self, lock):
            with lock:
                seen = self.value
                self.value = seen + 1

    def count(threads=2, locked=False):
        counter, lock = Counter(), threading.Lock() if locked else contextlib.nullcontext()
        workers = [threading.Thread(target=counter.add, args=[lock]) for _ in range(threads)]
        for worker in workers: worker.start()
        for worker in workers: worker.join()
        assert counter.value == threads
"""


@dataclass
class Ran:
    status: int
    out: str
    report: dict | None
    tests: dict[str, str]  # by name: Passed, Failure, Error or Skipped
    texts: dict[str, str]

    @property
    def findings(self):
        """Outcome and cause, by the last part of the target."""
        return {
            result["target"].rpartition("::")[2]: (result["outcome"], (result["cause"] or {}).get("kind"))
            for result in self.report["results"]
        }


class Suite:
    def __init__(self, project, temporary):
        self.project, self.folder, self.write = project, project.folder, project.write
        self.temporary = temporary

    def command(self, *words, plugins=()):
        """Only the plugins that a test is about are loaded, which halves pytest's start-up."""
        plugins = ["harness.plugin", "pytest_timeout", *plugins]
        if {"-n2", "--tx"} & {*words}:
            plugins.append("xdist.plugin")
        reports = ["--junitxml=junit.xml", "--harness-json=report.json"]
        return [sys.executable, "-m", "pytest", *(f"-p{name}" for name in plugins), *reports, *words]

    @property
    def variables(self):
        return {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "TMPDIR": str(self.temporary)}

    def run(self, *words, plugins=(), env=(), **options):
        (self.folder / "junit.xml").unlink(missing_ok=True)
        _python, _m, *command = self.command(*words, plugins=plugins)
        done = self.project.module(*command, env={**self.variables, **dict(env)}, **options)
        tests, texts = {}, {}
        if (self.folder / "junit.xml").exists():
            for case in next(iter(junitparser.JUnitXml.fromfile(str(self.folder / "junit.xml")))):
                tests[case.name] = type(case.result[0]).__name__ if case.result else "Passed"
                texts[case.name] = "".join(result.text or "" for result in case.result)
        assert "INTERNALERROR" not in done.out and "please report this" not in done.out + done.err
        self.assert_nothing_is_left()
        return Ran(done.status, done.out + done.err, done.report, tests, texts)

    def write_counter(self, folder="."):
        """`counter.count()` loses an update under some schedules, and with `locked=True` under none."""
        self.write(f"{folder}/counter.py", COUNTER)

    def replay(self, text):
        """Run the very line that ends a failure's text."""
        program, *words = shlex.split(text.splitlines()[-1].removeprefix("Run again:"))
        assert (program, words[0]) == ("harness", "replay")
        return self.project.harness(*words, env=self.variables)

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, FileNotFoundError):  # old psutil lets that one through
                if process.cwd().startswith(os.path.realpath(self.folder)):
                    found.append(process)
        return found

    def assert_nothing_is_left(self):
        """A process that has closed its output, or was killed, needs a moment more to vanish."""
        limit = time.monotonic() + 20
        while (left := self.processes()) and time.monotonic() < limit:
            psutil.wait_procs(left, timeout=0.05)
        for process in left:
            process.kill()
        assert not left
        assert not list(self.temporary.glob("harness-*"))


@pytest.fixture
def suite(project, short_folder):
    return Suite(project, short_folder)
