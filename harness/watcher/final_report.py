"""Report for a pytest that is about to be ended: to xdist's controller, or through a pytest that loads no test code."""

from __future__ import annotations

import io
import json
import marshal
import os
from collections.abc import Generator, Iterator
from contextlib import redirect_stdout, suppress

import pytest

from .. import pytest_internals
from .messages import EXIT, PARTIAL, REPORTS, FinalFailure, Finding, Phase, Session, Setup, now

_KEPT_BYTES = 64 * 1024


def deliver(setup: Setup, session: Session | None, phase: Phase, finding: Finding) -> None:
    failure = failure_of(setup, phase, finding)
    if setup.channel:  # the controller sees the worker's end of file only after ours, so this arrives first
        with suppress(OSError), open(setup.channel.outgoing, "wb", closefd=False) as pipe:
            pipe.write(pytest_internals.channel_message(setup.channel.number, json.dumps(failure)))
    elif session:
        _finish_session(setup, session, failure)


def deliver_unfinished(setup: Setup, session: Session, failures: list[FinalFailure]) -> None:
    """After SIGTERM."""
    session.options[PARTIAL] = True
    _finish_session(setup, session, *failures)


def failure_of(setup: Setup, phase: Phase, finding: Finding) -> FinalFailure:
    output = {f"Captured {name} {phase.step}": _captured(setup.pid, n) for n, name in ((1, "stdout"), (2, "stderr"))}
    return FinalFailure(phase.step, phase.subject.target, {k: v for k, v in output.items() if v}, finding)


def _captured(pid: int, descriptor: int) -> str:
    """pytest captures output in files that have no name."""
    path = f"/proc/{pid}/fd/{descriptor}"
    with suppress(OSError):
        if os.readlink(path).endswith(" (deleted)") and os.path.isfile(path):
            with open(path, "rb") as file:
                file.seek(max(os.path.getsize(path) - _KEPT_BYTES, 0))
                return file.read(_KEPT_BYTES).decode("utf-8", "backslashreplace")
    return ""


def _finish_session(setup: Setup, session: Session, *failures: FinalFailure) -> None:
    """Write the summary, --junitxml, the harness's reports and the cache for --lf."""
    if session.options.get("color", "auto") == "auto" and os.isatty(setup.stdout) and not os.environ.get("NO_COLOR"):
        session.options["color"] = "yes"
    os.chdir(session.folder)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    bare = ["-c", os.devnull, "--noconftest", "-pharness.plugin", "-s", "--assert=plain", "-pno:faulthandler"]
    player = _Player(session, os.path.join(setup.folder, REPORTS), failures)
    with redirect_stdout(player.output):
        pytest.main([*bare, *session.arguments], plugins=[player])
    text = player.output.getvalue()[player.summary_at :]
    if failures and failures[0].step == EXIT:  # pytest has printed its summary already
        text = f"\nharness: the tests are over, but the interpreter does not exit.\n\n{failures[0].finding.text}"
    with suppress(OSError), open(setup.stdout, "w", errors="backslashreplace", closefd=False) as terminal:
        terminal.write(f"\n{text.strip()}\n")


class _Player:
    """A plugin that logs the stuck pytest's reports instead of running tests."""

    def __init__(self, session: Session, path: str, failures: tuple[FinalFailure, ...]) -> None:
        self._session, self._path, self._failures = session, path, failures
        self.output, self.summary_at = io.StringIO(), 0

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> None:
        vars(config.option).update(self._session.options)

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionstart(self) -> Generator[None, None, None]:
        """The summary and the JUnit file must give the real session's duration."""
        with pytest.MonkeyPatch.context() as patch:
            pytest_internals.set_clocks_back(patch, now() - self._session.began)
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
        yield from (failure.report() for failure in self._failures)

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        reports, hook = list(self._reports(session.config)), session.config.hook
        session.testscollected = len({report.nodeid for report in reports})
        for report in reports:
            is_a_test = isinstance(report, pytest.TestReport)
            (hook.pytest_runtest_logreport if is_a_test else hook.pytest_collectreport)(report=report)
        places = ", ".join(failure.target or failure.step for failure in self._failures)
        session.shouldfail = f"harness: the run was stopped at {places}" if places else "harness: the run was stopped"
        self.summary_at = len(self.output.getvalue())
        return True
