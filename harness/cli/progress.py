"""Show how far a session has come, on standard error."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from ..reporting.plain import for_terminal, one_line
from ..results import Result
from ..session import Session

_LOG_LINES = 10


@contextmanager
def shown(session: Session) -> Iterator[None]:
    """A bar in a terminal, and a few lines in a log. A single run needs neither."""
    with ExitStack() as stack:
        total, bar = 0, None

        def planned(count: int) -> None:
            nonlocal total, bar
            total += count
            if total > 1 and bar is None and sys.stderr.isatty():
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
                bar.update(
                    bar.task_ids[0],
                    completed=done,
                    description=latest.replace(f"{result.target.partition('::')[0]}::", ""),
                )
            elif total > 2 and done * _LOG_LINES // total > (done - 1) * _LOG_LINES // total:
                print(for_terminal(f"[{done}/{total}] {latest}"), file=sys.stderr, flush=True)

        def building(message: str) -> None:
            print(for_terminal(one_line(message)), file=sys.stderr, flush=True)

        session.runner.builds.announce = building
        session.on_planned, session.on_result = planned, finished
        yield
