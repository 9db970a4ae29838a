"""`harness builds`: list and prune the cached environments."""

from __future__ import annotations

import time
from argparse import Namespace

from rich.filesize import decimal

from ..builds import cache
from ..model.errors import UsageError
from ..reporting.plain import for_terminal, one_line
from .status import OK


def _row(entry: cache.Entry) -> str:
    used = time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.last_used))
    return for_terminal(
        f"{decimal(entry.size):>9}  {used}  {entry.python:8}  {one_line(entry.label) or '(unfinished)'}"
    )


def list_or_prune(options: Namespace) -> int:
    if options.prune or options.action == "prune":
        _prune(options.older_than or 0)
        return OK
    if options.older_than:
        raise UsageError("--older-than goes with --prune.")
    entries = cache.entries()
    if entries:
        print(f"{'size':>9}  {'last used':16}  {'python':8}  build", *map(_row, entries), "", sep="\n")
    print(for_terminal(f"{len(entries)} builds, {decimal(sum(entry.size for entry in entries))}, in {cache.root()}"))
    return OK


def _prune(days: float) -> None:
    """Remove those that nobody has used for so many days."""
    removed = []
    for entry in cache.entries():
        if time.time() - entry.last_used >= days * 86400:
            if gone := cache.remove(entry):
                removed.append(entry)
            print(f"{'removed' if gone else 'in use '} {_row(entry)}")
    print(f"Removed {len(removed)} builds, {decimal(sum(entry.size for entry in removed))}.")
