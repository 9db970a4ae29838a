"""Finish the session of a stuck pytest, by playing its reports to a pytest that loads no test code."""

from __future__ import annotations

import io
import json
import marshal
import os
from collections.abc import Generator, Iterator
from contextlib import redirect_stdout, suppress
from typing import Any

import pytest
from _pytest import timing

from .messages import EXIT, REPORTS, failing_report, now


def finish_session(session: dict[str, Any], folder: str, last_words: str, stdout: int) -> None:
    """Write the summary, --junitxml, the harness's reports and the cache for --lf."""
    words, options = json.loads(last_words), json.loads(session["options"])
    options.update(harness_watch=False, harness_leaks=False, harness_explore=None)
    if options.get("color", "auto") == "auto" and os.isatty(stdout) and not os.environ.get("NO_COLOR"):
        options["color"] = "yes"
    argv = ["-c", os.devnull, "--rootdir", session["root"], "--noconftest", "-p", "harness.plugin", "-s"]
    argv += [
        "--assert=plain",
        "-p",
        "no:faulthandler",
        *["-p", "no:cacheprovider"] * ("cache_dir" not in session["settings"]),
    ]
    argv += [f"--override-ini={name}={value}" for name, value in session["settings"].items()]
    os.chdir(session["start"])
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    with redirect_stdout(io.StringIO()) as output:
        player = _Player(options, os.path.join(folder, REPORTS), words, now() - session["began"], output)
        pytest.main(argv, plugins=[player])
    text = output.getvalue()[player.summary_at :]
    if words["step"] == EXIT:  # pytest has printed its summary already
        text = f"\nharness: the tests are over, but the interpreter does not exit.\n\n{words['text']}"
    with suppress(OSError), open(stdout, "w", errors="backslashreplace", closefd=False) as terminal:
        terminal.write(f"\n{text.strip()}\n")


class _Player:
    def __init__(
        self, options: dict[str, Any], path: str, words: dict[str, Any], age: float, output: io.StringIO
    ) -> None:
        self._options, self._path, self._words, self._age, self._output = options, path, words, age, output
        self.summary_at = 0

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> None:
        vars(config.option).update(self._options)

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionstart(self) -> Generator[None, None, None]:
        """The summary and the JUnit file must give the real session's duration."""
        with pytest.MonkeyPatch.context() as patch:
            for name in ("time", "perf_counter"):
                patch.setattr(timing, name, lambda clock=getattr(timing, name): clock() - self._age)  # noqa: B008
            return (yield)

    def pytest_collection(self) -> bool:
        return True

    def _reports(self, config: pytest.Config) -> Iterator[pytest.TestReport | pytest.CollectReport]:
        with open(self._path, "rb") as file, suppress(EOFError):
            while entry := marshal.load(file):
                if isinstance(entry, tuple):
                    nodeid, location, when, duration = entry
                    yield pytest.TestReport(nodeid, location, {}, "passed", None, when, duration=duration)
                    continue
                data = json.loads(entry)
                if isinstance(data["longrepr"], list):  # the place and the reason of a skip
                    data["longrepr"] = tuple(data["longrepr"])
                yield config.hook.pytest_report_from_serializable(config=config, data=data)
        yield failing_report(self._words)

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        reports, hook = list(self._reports(session.config)), session.config.hook
        session.testscollected = len({report.nodeid for report in reports})
        for report in reports:
            log = (
                hook.pytest_collectreport if isinstance(report, pytest.CollectReport) else hook.pytest_runtest_logreport
            )
            log(report=report)
        session.shouldfail = f"harness: the run was stopped at {self._words['target'] or self._words['step']}"
        self.summary_at = len(self._output.getvalue())
        return True
