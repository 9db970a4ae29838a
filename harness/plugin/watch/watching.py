"""Start watching a pytest session, and tell the watcher where it is outside of tests."""

from __future__ import annotations

import os
import shutil
import threading
from argparse import Namespace
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import pytest

from ... import pytest_internals
from ...agent.cpython import native
from ...config import DEFAULT_STALL
from ...watcher import messages
from ...watcher.messages import Channel, Settings, Subject, now
from .. import inner_pytest, marker, stalls
from . import exiting, other_tools, report_log, wider_fixtures, workers
from .link import Link
from .steps import Steps

_links: dict[int, Link] = {}  # by pid
_sessions: list[Watching] = []


def start(config: pytest.Config, *, everything: bool) -> None:
    if _sessions:  # this one, or one whose test runs pytest in its own process
        return
    if threading.current_thread() is not threading.main_thread():
        raise pytest.UsageError("The harness can watch pytest only on the main thread. Run it there, or do not watch.")
    if os.getpid() not in _links:
        given = pytest_internals.worker_variables().get("workerinput", {})
        number = given.get(workers.CHANNEL)
        channel = None if number is None else Channel(*pytest_internals.worker_descriptors(), number)
        _links[os.getpid()] = Link(channel, given.get(workers.CONTROLLER, ""))
    _sessions.append(Watching(config, _links[os.getpid()], everything=everything))
    config.add_cleanup(_sessions.clear)
    config.pluginmanager.register(_sessions[0], "harness-watching")


def start_for_markers(session: pytest.Session) -> None:
    asked = {item: one for item in session.items if (one := marker.read(item))}
    if any(one.enabled for one in asked.values()):
        start(session.config, everything=False)
    if _sessions:
        _sessions[0].steps.asked.update(asked)


def background(item: pytest.Item) -> tuple[str, ...]:
    return (*_named_background(item.config, item.config.option), *(marker.read(item) or marker.Asked()).background)


def _named_background(config: pytest.Config, options: Namespace) -> tuple[str, ...]:
    return (*config.getini("harness_background"), *getattr(options, "harness_background", ()))


def _command_for_one_test(config: pytest.Config) -> tuple[str, ...]:
    """Only once conftest.py has added its options can their values be told from paths."""
    options = vars(config.option)
    words = ["pytest", "--harness-leaks" if options["harness_leaks"] else "--harness-watch"]
    for flag, name in (("--rootdir", "rootdir"), ("--config-file", "inifilename"), ("--timeout", "timeout")):
        if options.get(name) is not None:
            words.append(f"{flag}={options[name]}")
    words += [f"--harness-background={name}" for name in options["harness_background"]]
    if options["harness_native"]:
        words.append("--harness-native")
    if options.get("showlocals"):
        words.append("-l")
    return (*words, *inner_pytest.typed_options(config))


def paused(item: pytest.Item) -> AbstractContextManager[None]:
    """For a search, which the runner watches."""
    ours = _sessions and _sessions[0] is item.config.pluginmanager.get_plugin("harness-watching")
    return _sessions[0].steps.paused(item) if ours else nullcontext()


def is_on() -> bool:
    return bool(_sessions)


@contextmanager
def search_under_way() -> Iterator[Callable[[int, int], None]]:
    """Give a function that takes its progress. After a signal, the watcher reports how far it had come."""
    if not _sessions:
        yield lambda done, budget: None
        return
    link, began = _sessions[0].steps.link, messages.now()
    link.note_search(began)
    yield lambda done, budget: link.note_search(began, done)
    link.note_search(0.0)  # An interrupted search stays noted, because xdist's controller may ask only later.


class Watching:
    def __init__(self, config: pytest.Config, link: Link, *, everything: bool) -> None:
        self._config, self._link, self._everything = config, link, everything
        self._status = 0
        self._fixtures = wider_fixtures.WiderFixtures(link)
        self.steps = Steps(config, link, self._fixtures, everything=everything)
        # Before conftest.py is loaded, `config.option` has only the defaults.
        self.steps.background = _named_background(config, config.known_args_namespace)
        self._send_settings(config.known_args_namespace)
        link.adopt_children()
        link.handlers.install()
        config.add_cleanup(self._finish)
        register = config.pluginmanager.register
        register(self._fixtures, "harness-fixtures")
        register(other_tools.OtherTools(link, lambda: self.steps.item), "harness-other-tools")
        register(self.steps, "harness-steps")
        if not self.steps.is_worker:
            register(report_log.ReportLog(config, link), "harness-report-log")
        self._outside_tests(messages.START_UP)

    def _send_settings(self, options: Namespace, command: tuple[str, ...] = ()) -> None:
        config, stall = self._config, stalls.seconds(self._config, options)
        variables = bool(getattr(options, "showlocals", False))
        root = os.path.relpath(config.rootpath, config.invocation_params.dir)
        self._link.settings = Settings(DEFAULT_STALL if stall is None else stall, variables, command, root)
        self._link.send(self._link.settings)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[workers.CONTROLLER] = self._link.folder

    @pytest.hookimpl(tryfirst=True)
    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if excinfo.type is KeyboardInterrupt and not self.steps.is_worker:  # pytest's own stops are subclasses
            from . import unfinished

            unfinished.report(self._config, self._link, excinfo.value)

    def _outside_tests(self, step: str) -> None:
        link = self._link
        link.enter("")
        link.hand_to(0)
        self.steps.servers = other_tools.server_threads()
        link.describe(Subject(began=now(), background=self.steps.background, ignored=self.steps.servers))
        link.enter(step if self._everything and not other_tools.is_debugging() else "")

    def pytest_configure(self, config: pytest.Config) -> None:
        getattr(config, "workeroutput", {})[workers.WATCHED] = True
        self.steps.background = _named_background(config, config.option)
        self._send_settings(config.option, _command_for_one_test(config))
        if config.option.harness_leaks:
            from . import leaks

            config.pluginmanager.register(leaks.Leaks(self._link, self._fixtures), "harness-leaks")
        if variable := native.sanitizer_variable():
            from .sanitized import Sanitized

            config.pluginmanager.register(Sanitized(self._link, variable), "harness-sanitized")

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        if self._config.pluginmanager.has_plugin("dsession"):  # each worker has a watcher of its own
            self._link.release_children()
            self._everything = False
        self._outside_tests(messages.START_UP)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        self._outside_tests("")  # between tests, an xdist worker waits for its controller
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        self._link.stop_if_terminated()
        self._outside_tests(messages.SESSION_FINISH)
        if self._link.has_lost_a_watcher:
            getattr(self._config, "workeroutput", {})[workers.WARNING] = messages.DIED
        try:
            return (yield)
        finally:
            self._status = 0 if self.steps.is_worker else int(session.exitstatus)

    def _finish(self) -> None:
        self._outside_tests("")
        self._link.stop_if_terminated()
        self._link.handlers.remove()
        self._link.release_children()
        if not self._link.is_alive:
            shutil.rmtree(self._link.folder, ignore_errors=True)
        elif not other_tools.is_debugging():
            exiting.watch_exit(self._link, self._status, pytest_internals.default_timeout(self._config))
