"""The pytest plugin. Every pytest run imports this file, so all else loads only once it is needed."""

from __future__ import annotations

import os
from argparse import ArgumentTypeError
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

_WORKS_HERE = hasattr(os, "fork")  # as in model/systems.py, which an unused plugin must not import
_REPORTS = {"json": "JSON", "html": "an HTML page", "markdown": "Markdown"}
_BACKGROUND = "a watched thread, or a pattern of names, that wakes no other thread"
_STALL = "print the diagnosis of a test that stays in one wait so long, and go on (default: 30; 0: never)"
_MAX_DELAY = "how much time a schedule may skip while work could run (default: 0.4); with it, such findings always fail"
_LONGEST = 1e6  # seconds


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text!r} is not a number of schedules, such as 500")
    return int(text)


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def _delay(text: str) -> float:
    try:
        if 0 <= (seconds := float(text.removesuffix("s"))) < float("inf"):
            return min(seconds, _LONGEST)
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a number of seconds, such as 0.5 or 60")


def _budget(text: str) -> float:
    if not (seconds := _delay(text)):
        raise ArgumentTypeError(f"{text!r} leaves no time to search; give a number of seconds above 0")
    return seconds


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("harness", "concurrency regression tests").addoption
    add("--harness-watch", action="store_true", help="prove hangs, name their cause, fail that test and go on")
    add("--harness-leaks", action="store_true", help="watch, and list the tests that leave threads or processes")
    add("--harness-background", action="append", default=[], metavar="THREAD", help=f"{_BACKGROUND}; repeatable")
    add("--harness-stall", metavar="SECONDS", help=_STALL)
    add("--harness-build", action="append", default=[], metavar="BUILD", help="scenarios must pass on it; repeatable")
    add("--harness-explore", type=_count, metavar="N", help="run each test under up to N thread schedules")
    add("--harness-thread-safety", action="store_true", help="find races by running each test twice at once")
    add("--harness-native", action="store_true", help="follow native threads too; in a search, schedule them")
    add("--harness-seed", type=_seed, default=0, metavar="N", help="the same seed gives the same search (default: 0)")
    add("--harness-budget", type=_budget, metavar="SECONDS", help="the wall time for all the searches together")
    add("--harness-max-delay", type=_delay, metavar="SECONDS", help=_MAX_DELAY)
    for name, what in _REPORTS.items():
        add(f"--harness-{name}", metavar="FILE", help=f"write the harness's results as {what}")
    parser.addini("harness_watch", "the same as --harness-watch", type="bool", default=False)
    parser.addini("harness_stall", "the same as --harness-stall")
    parser.addini("harness_background", f"{_BACKGROUND}; one a line", type="linelist")


def _is_explored() -> bool:
    """This pytest is then itself the program of a search. Whoever began that does the watching and the reporting."""
    return bool(os.environ.get("HARNESS_EXPLORING"))


def _watches_all(config: pytest.Config, options: Any) -> bool:
    if _is_explored() or not _WORKS_HERE:
        return False
    try:
        asked = options.harness_watch or options.harness_leaks or options.harness_explore
        return bool(config.getini("harness_watch") or asked)
    except (ValueError, TypeError) as error:
        raise pytest.UsageError(f"harness_watch: {error}. Set it to true or false.") from None


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    """A conftest.py can hang too. pytest captures no output yet, so the watcher gets the real streams."""
    options = early_config.known_args_namespace
    if options.harness_native and _WORKS_HERE and not _is_explored():
        from . import preloading

        preloading.restart(early_config, is_watched=_watches_all(early_config, options))
    if _watches_all(early_config, options):
        from .watch import watching

        watching.start(early_config, everything=True)
    return (yield)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "harness_watch(enabled=True, background=()): watch this test for hangs, as --harness-watch does"
    )
    config.addinivalue_line("markers", "explore(N): run this test under up to N thread schedules; False for never")
    config.addinivalue_line("markers", "thread_unsafe(reason=None): --harness-thread-safety sets this test aside")
    if _is_explored():
        return
    if not _WORKS_HERE:
        from . import unsupported

        unsupported.warn_of_options(config)
        return
    config.pluginmanager.register(_Reports(config), "harness-reports")
    if config.option.harness_stall is not None:
        from . import stalls

        stalls.seconds(config, config.option)
    if any(getattr(config.option, f"harness_{name}") for name in ("build", "budget", "thread_safety", *_REPORTS)):
        from .results import collector

        collector.configure(config)
    if _watches_all(config, config.option):
        from .watch import watching

        watching.start(config, everything=True)


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(
    file_path: Path, parent: pytest.Collector
) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
    """pytest's own collectors would import a scenario file, which may need packages that only its build has."""
    collectors = yield
    try:
        source = file_path.read_bytes() if file_path.suffix == ".py" else b""
    except OSError:
        return collectors
    if b"harness" not in source or b"scenario" not in source:
        return collectors
    from .scenarios import files

    return files.collectors_for(file_path, source, parent, collectors)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_finish(session: pytest.Session) -> None:
    if _is_explored() or not _WORKS_HERE:
        return
    marks = {mark.name for item in session.items for mark in item.iter_markers()}
    if "explore" in marks or session.config.option.harness_explore:
        from .exploring import hooks

        hooks.start(session)
    if session.config.option.harness_thread_safety:
        from .thread_safety import items as thread_safety

        thread_safety.start(session)
    if session.config.pluginmanager.has_plugin("harness-scenarios"):
        from .scenarios import items

        items.divide_searches(session)
    if "harness_watch" in marks:
        from .watch import watching

        watching.start_for_markers(session)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    """xdist's controller collects nothing, so it cannot know whether a worker will meet the marker."""
    if _WORKS_HERE:
        from .watch import workers

        workers.connect(node)


class _Reports:
    """Where the controller learns that scenarios or searches ran."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        is_ours = hasattr(report, "harness_runs") or hasattr(report, "harness_twice")
        if is_ours and not hasattr(self._config, "workerinput"):
            from .results import collector

            collector.of(self._config).take(report)

    pytest_collectreport = pytest_runtest_logreport
