"""What runs inside the tested process: CPython 3.7 and newer, the standard library only, and no thread of its own.

`boot/sitecustomize.py` loads this package under the name `_harness_agent`, so that a program's own module called
`harness` stays its own. That is why every import in here is relative.
"""

from __future__ import annotations


def install(folder: str) -> None:
    """Start recording into `folder`. In a process that already records, only the folder changes."""
    import os

    from . import journal, locks, processes, protocol, requests, threads

    first = not journal.folder
    if not requests.install():  # a subinterpreter: the process has its agent already
        return
    journal.open_in(folder)
    if first:
        threads.install()
        locks.install()
        processes.install()
    processes.announce()
    runner = os.environ.pop(protocol.TEST_RUNNER_VARIABLE, None)
    if runner == "pytest":
        from . import pytest_results

        pytest_results.install()
    elif runner == "unittest":
        from . import unittest_results

        unittest_results.install()
