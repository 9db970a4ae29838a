"""Find a tree's processes where /proc cannot be used, as on macOS."""

from __future__ import annotations

import os
from contextlib import suppress

import psutil

from .journal import Journal


def descendants(root: int) -> list[psutil.Process]:
    with suppress(psutil.Error, OSError):
        return [child for child in psutil.Process(root).children(recursive=True) if child.status() != "zombie"]
    return []


def processes(keeper: int, target: int, journal: Journal) -> dict[int, tuple[int, str]]:
    """By pid, the target first: each one's parent and command."""
    found = {}
    # Orphans leave the tree where no process can adopt them, but most stay in the target's session.
    for pid in [target, *journal.processes]:
        with suppress(OSError):
            if os.getsid(pid) == target and not journal.of(pid).reaped:
                found[pid] = (journal.of(pid).parent, "")
    for process in descendants(keeper):
        with suppress(psutil.Error):
            found[process.pid] = (process.ppid(), " ".join(process.cmdline()))
    return found


def below(roots: list[int]) -> dict[int, tuple[int, str]]:
    """The parent and the command of each live process at or below `roots`."""
    found = {}
    for root in roots:
        with suppress(psutil.Error):
            for process in [psutil.Process(root), *descendants(root)] if root not in found else ():
                with suppress(psutil.Error):
                    if process.status() != "zombie":
                        found[process.pid] = (process.ppid(), " ".join(process.cmdline()))
    return found


def kill_descendants(keeper: int) -> None:
    """psutil checks each start time first, so a reused pid is safe."""
    for process in descendants(keeper):
        with suppress(psutil.Error):
            process.kill()
