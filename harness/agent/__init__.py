"""What runs inside the tested process: CPython 3.7 and newer, the standard library only, and no thread of its own.

`boot/sitecustomize.py` loads this package under the name `_harness_agent`, so that a program's own module called
`harness` stays its own. That is why every import in here is relative.
"""

from __future__ import annotations


def _note_gap(folder: str, what: str) -> None:
    """For where the page of gaps cannot be mapped."""
    from . import wire

    with open(wire.reserve_gaps(folder), "wb") as gaps:
        gaps.seek(wire.DETAIL * wire.GAP_SIZE)
        gaps.write(what.encode() + b"\0")


def install(folder: str) -> None:
    """Start recording into `folder`. In a process that already records, only the folder changes."""
    from .cpython import lazy_imports

    with lazy_imports.Eagerly():
        _install(folder)


def _install(folder: str) -> None:
    import _signal  # type: ignore[import-not-found]
    import os

    from . import wire

    try:
        _signal.signal(wire.SNAPSHOT_SIGNAL, _signal.getsignal(wire.SNAPSHOT_SIGNAL) or _signal.SIG_DFL)
    except ValueError:  # it may not even be able to import the rest, and the process has its agent already
        _note_gap(folder, "the threads and exceptions of a subinterpreter")
        return

    from . import requests
    from .cpython import versions
    from .hooks import file_locks, jobs, locks, loops, processes, threads
    from .recording import journal, sanitizer_logs

    first = not journal.folder
    journal.open_in(folder)
    sanitizer_logs.install(folder)
    requests.install()
    if not versions.IS_KNOWN:
        _note_gap(folder, f"who holds each lock, or what runs beside a wait, since {versions.NAME} is not known")
    if first:
        threads.install()
        jobs.install()
        locks.install()
        file_locks.install()
        processes.install()
        loops.install()
    processes.announce()
    runner = os.environ.pop(wire.TEST_RUNNER_VARIABLE, None)
    if runner == "pytest":
        from .hooks import pytest_results

        pytest_results.install()
    elif runner == "unittest":
        from .hooks import unittest_results

        unittest_results.install()
    if first and versions.IS_KNOWN and os.access(f"{folder}/{wire.INVITATION}", os.F_OK):
        from . import explorer

        explorer.join()
