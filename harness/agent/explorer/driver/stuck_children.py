"""Let a replay's process know that all its children are deadlocked, so that it need not wait for them in real time."""

from __future__ import annotations

import os
from contextlib import suppress

from ...recording import journal
from ..core.clock import real, real_sleep
from . import outside

_PATIENCE = 2.0  # seconds for which a child may still work before it gets stuck


def _mark(pid: int) -> str:
    return os.path.join(journal.folder, f"deadlocked-{pid}")


def declare_this_process() -> None:
    """Only its own scheduler knows that it has no timer and no alarm."""
    with suppress(OSError):
        os.close(os.open(_mark(os.getpid()), os.O_CREAT | os.O_WRONLY, 0o600))


def are_all() -> bool:
    """A signal may have ended a child's wait since, so the kernel is asked each time."""
    children = [pid for pid in outside.children() if not outside.is_resource_tracker(pid)]
    return bool(children) and all(os.path.exists(_mark(pid)) and outside.waits_for_locks(pid) for pid in children)


def turn_out_to_be_all() -> bool:
    deadline = real() + _PATIENCE
    while outside.descendant_is_at_work() and real() < deadline:
        real_sleep(0.001)
    return are_all()
