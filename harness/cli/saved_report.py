"""Save a run's report in the formats asked for, and `harness report`, which reads one back."""

from __future__ import annotations

import gc
import os
import sys
from argparse import Namespace

from ..model.errors import UsageError
from ..model.results import Report
from ..reporting import files, github, terminal
from ..reporting.plain import for_terminal
from .status import ERROR, OK


def write(report: Report, paths: dict[str, str]) -> bool:
    """Whether it worked. One format that fails does not cost the others, and its reason is printed."""
    worked = True
    for name, path in paths.items():
        try:
            files.write_reports(report, {name: path})
        except OSError as error:
            problem = f"the report {path} could not be written: {error.strerror}. Choose another place."
            print(for_terminal(f"harness: {problem}"), file=sys.stderr)
            worked = False
    return worked


def _read(path: str) -> Report:
    from ..reporting import document  # a run without --json need not load it

    gc.disable()  # a large report is millions of objects that all stay, and the collector would double the time
    try:
        with open(path, "rb") as file:
            return document.loads(file.read())
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}. Name a file that --json wrote.") from None
    except document.Unreadable as error:
        raise UsageError(f"{path} {error}") from None
    finally:
        gc.freeze()
        gc.enable()


def show(options: Namespace) -> int:
    """The exit status is 0 whatever the saved run found: that run has given its own."""
    report, paths = _read(options.file), files.requested(vars(options))
    if os.path.realpath(options.file) in map(os.path.realpath, paths.values()):
        raise UsageError(f"{options.file} is the saved run, and would be lost. Give the new report another name.")
    if not write(report, paths):
        return ERROR
    if not paths or options.verbose:
        terminal.show(report, verbose=options.verbose)
        github.annotate(report)
    if not report.results:
        print(for_terminal(f"harness: {options.file} holds no results."), file=sys.stderr)
    return OK
