"""Tell the watcher when the interpreter begins to exit, and cut that exit short when it says so."""

from __future__ import annotations

import atexit
import os
import sys
import threading
from contextlib import suppress

from ...watcher.messages import EXIT, now
from .link import Link


def watch_exit(link: Link, status: int, limit: float) -> None:
    """A program that called `pytest.main` may go on for long, so the end of the session is not yet the exit."""
    handlers_ran = False

    def note_handlers() -> None:
        nonlocal handlers_ran
        handlers_ran = True

    def leave() -> None:
        failed = link.finding(link.serial) is not None
        link.end_processes((), ())
        if not handlers_ran:  # they save coverage data and remove files. If one hangs, the watcher calls again.
            note_handlers()
            atexit._run_exitfuncs()
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):
                stream.flush()
        os._exit(status or int(failed))

    def begin() -> None:
        if link.step != EXIT:  # the latest session's turn comes first
            atexit.register(note_handlers)
            link.on_interrupt = leave
            link.describe(link.subject._replace(began=now(), status=status))
            link.allow(limit)
            link.enter(EXIT)

    # Unlike atexit's handlers, these run before the interpreter waits for its threads.
    with suppress(RuntimeError):  # pytest itself was run by an exit handler
        threading._register_atexit(begin)  # type: ignore[attr-defined]
