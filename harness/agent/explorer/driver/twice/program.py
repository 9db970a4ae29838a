"""The program that runs one of pytest's tests on two threads, or two tests of one class or module.

Each thread sets up its own fixtures, and the main thread tears them down. None of that is explored.
"""

from __future__ import annotations

import gc
import threading
from _thread import allocate_lock, get_ident

import pytest

from ....hooks import threads
from ...core.roster import Control
from ...core.scheduler import controlled
from ...points.scope import Scope
from ...strategies.mix import Plan
from .. import modes, outside
from ..guide import Guide
from ..pytest_tests import Tests
from .authors import Authors
from .files import Files
from .heap import Heap
from .stops import Stops
from .survey import Survey
from .twins import SKIPS, Run, tear_down_everything, wider_fixtures

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterator, Sequence

__tracebackhide__ = True

SURVEY, STOPS = "survey", "stops"  # in the place of a strategy's name
_NAMES = ("first run", "second run")


def _begin_switch_points() -> None:
    me: Any = controlled.get(get_ident())
    if me is not None:
        me.quiet = 0
        me.scheduler.host.tracer.start()


def _end_switch_points() -> None:
    me: Any = controlled.get(get_ident())
    if me is not None:
        me.quiet = 1
        me.scheduler.host.tracer.suspend()


class _Thread:
    def __init__(self, name: str, run: Run, program: Twice) -> None:
        self._run, self._program = run, program
        self._is_set_up, self._may_begin = allocate_lock(), allocate_lock()
        self._is_set_up.acquire()
        self._may_begin.acquire()
        self.error_of_the_setup: BaseException | None = None
        self._calls = True
        self._thread = threading.Thread(target=self._work, name=name)

    def set_up(self) -> None:
        self._thread.start()
        self._is_set_up.acquire()

    def begin(self, *, calls: bool) -> None:
        self._calls = calls
        self._may_begin.release()

    def join(self) -> None:
        self._thread.join()

    def _work(self) -> None:
        try:
            self._run.set_up()
        except BaseException as error:
            self.error_of_the_setup = error
        self._is_set_up.release()
        self._may_begin.acquire()
        if self._calls:
            self._call()

    def _call(self) -> None:
        _begin_switch_points()
        try:
            self._run.call()
        except BaseException as error:
            self._program.on_error(error)
        _end_switch_points()


class Twice(Tests):
    cleans_up = is_forked_anyway = True
    opened = ("_pytest.monkeypatch", "_pytest.recwarn")

    def __init__(self, arguments: list[str]) -> None:
        super().__init__(arguments)
        self._heap: Heap | None = None
        self._files: Files | None = None
        self._guide = Guide()
        self._has_failed = False
        self._pair: Sequence[Any] = ()
        self._runs: list[Run] = []  # those that are set up

    def pytest_collection_finish(self, session: Any) -> None:
        self._authors = Authors([str(item.path) for item in session.items], str(session.config.rootpath))

    def before_freezing(self) -> None:
        self._heap = self._heap or Heap(self._authors)
        self._heap.note_the_young()

    def wider_fixtures_of(self, test: str) -> object:
        """None for a test that was not collected here."""
        return wider_fixtures(self._by_name[test]) if test in self._by_name else None

    def guide(self, plan: Plan, scope: Scope) -> Guide | None:
        if plan.strategy == SURVEY and self._heap is not None:
            if self._files is not None:  # What an earlier survey has left in this process must not be looked at again.
                self._guide = Guide()
                gc.collect()
                self.before_freezing()
                gc.freeze()
            self._files = self._files or Files()
            test, settled = plan.orders
            self._guide = Survey(scope, self._authors, self._heap, self._files, settled)
            self.select([test])
        elif plan.strategy == STOPS:
            self._guide = Stops(plan.orders, self._authors)
        else:
            return None
        return self._guide

    def run_tests(self, items: Sequence[Any]) -> None:
        """Through pytest's hook, whose wrappers apply the filters for warnings and explain assertions."""
        if not 0 < len(items) <= 2 or items[0].parent is not items[-1].parent:
            raise pytest.UsageError("Name one test to run twice, or two tests of one class or module.")
        self._pair = items[0], items[-1]
        items[0].config.hook.pytest_runtest_protocol(item=items[0], nextitem=None)
        items[0].session.testsfailed = int(self._has_failed)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool | None:
        if self._then is not None or session.testsfailed:
            return super().pytest_runtestloop(session)
        self.run_tests(session.items)
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self) -> bool:
        try:
            self._run_both()
        except Exception as error:  # The tests' own exceptions stay in their threads.
            modes.fault(error)
        self._passed = True
        return True

    def _run_both(self) -> None:
        me = controlled.get(get_ident())
        control = me.scheduler.control if me is not None else Control()
        control.is_unexplored = True
        runs = self._runs = [Run(item) for item in self._pair]
        both = [_Thread(name, run, self) for name, run in zip(_NAMES, runs)]
        for thread in both:
            if self._files is not None:
                self._files.begin_a_setup()
            thread.set_up()
        error = both[0].error_of_the_setup or both[1].error_of_the_setup
        control.is_unexplored = False
        if error is not None:
            self.on_error(error)
        if isinstance(self._guide, Survey):
            self._in_a_row(both, runs, self._guide)
        else:
            self._at_once(both, calls=error is None)
        control.is_unexplored = True
        self._tear_down()
        is_clean = control.is_alone and not outside.has_children()
        if not (is_clean and isinstance(self._guide, Survey) and self._guide.undo()):
            self.forget()

    def _tear_down(self) -> None:
        runs, self._runs = self._runs, []
        if self._files is not None:
            self._files.end_a_test()
        if runs:
            runs[1].tear_down(runs[0].item)
            runs[0].tear_down(runs[0].item.parent)

    def forget(self) -> None:
        """A process that surveys one test after another keeps their wider fixtures until this is called."""
        self._tear_down()
        if self._pair:
            tear_down_everything(self._pair[0].session)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Iterator[None]:
        """A survey must see what a test's own fixture writes, to take that back."""
        me = controlled.get(get_ident())
        if me is None or not (me.quiet and isinstance(self._guide, Survey) and fixturedef.scope == "function"):
            yield
            return
        me.scheduler.control.is_unexplored = False
        _begin_switch_points()
        yield
        _end_switch_points()
        me.scheduler.control.is_unexplored = True

    def _in_a_row(self, both: list[_Thread], runs: list[Run], survey: Survey) -> None:
        for thread in both:
            thread.begin(calls=not self._has_failed and survey.needs_a_run(runs))
            thread.join()
        if not self._has_failed:
            survey.after_both_runs()

    def _at_once(self, both: list[_Thread], *, calls: bool) -> None:
        for thread in both:
            thread.begin(calls=calls)
        for thread in both:
            thread.join()
        self._guide.on_end()

    def on_error(self, error: BaseException) -> None:
        """A run that skips itself has not failed, but a survey then has nothing to go by."""
        if isinstance(error, SKIPS):
            if not isinstance(self._guide, Survey):
                return
            self._guide.was_skipped = True
        self._has_failed = True
        self._guide.on_failure()
        threads.record_exception(error)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Iterator[None]:
        """Subtests are reported in the middle of their test. That has no switch points."""
        me = controlled.get(get_ident())
        if me is not None:
            me.quiet += 1
        yield
        if me is not None:
            me.quiet -= 1

    def pytest_runtest_logreport(self) -> None:  # type: ignore[override]
        pass

    def pytest_exception_interact(self, call: Any) -> None:  # type: ignore[override]
        """A subtest has failed."""
        if call.when != "collect":
            self.on_error(call.excinfo.value)

    pytest_runtest_setup = pytest_runtest_call = pytest_runtest_teardown = None  # type: ignore[assignment]
