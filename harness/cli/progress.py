"""Show how far a session has come, on standard error."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from ..model.results import Result
from ..reporting.plain import for_terminal, one_line
from ..running.session import Session

_LOG_LINES = 10


@contextmanager
def shown(session: Session) -> Iterator[None]:
    """A bar in a terminal, and a few lines in a log. A single run needs neither."""
    with ExitStack() as stack:
        total, bar, showing = 0, None, threading.Lock()

        def planned(count: int, *, long: bool = False) -> None:
            nonlocal total, bar
            total += count
            if (total > 1 or long) and bar is None and sys.stderr.isatty():
                from rich import console, progress, table

                columns = progress.BarColumn(20), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()
                rest = table.Column(no_wrap=True, ratio=1)  # the only one to give way in a narrow terminal
                words = progress.TextColumn("{task.description}", markup=False, table_column=rest)
                screen = console.Console(stderr=True)
                bar = progress.Progress(*columns, words, console=screen, transient=True, expand=True)
                stack.enter_context(bar).add_task("")
            if bar is not None:
                bar.update(bar.task_ids[0], total=total)

        def finished(result: Result) -> None:
            done, latest = len(session.results), one_line(f"{result.outcome} {result.target} [{result.build}]")
            if bar is not None:
                without_file = latest.replace(f"{result.target.partition('::')[0]}::", "")
                bar.update(bar.task_ids[0], completed=done, description=without_file)
            elif total > 2 and done * _LOG_LINES // total > (done - 1) * _LOG_LINES // total:
                print(for_terminal(f"[{done}/{total}] {latest}"), file=sys.stderr, flush=True)

        def searching(done: int, budget: int) -> None:
            with showing:  # each lane of a search reports from its own thread
                planned(0, long=True)
            if bar is not None:
                bar.update(bar.task_ids[0], description=f"schedule {done:,} of {budget:,}")

        def building(message: str) -> None:
            print(for_terminal(one_line(message)), file=sys.stderr, flush=True)

        session.runner.builds.announce, session.runner.on_schedules = building, searching
        session.runner.on_warning = lambda warning: print(warning, file=sys.stderr, flush=True)
        session.on_planned, session.on_result = planned, finished
        yield
