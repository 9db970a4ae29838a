"""Keep the agent's own work, and its failures, from the program. What could not be recorded is noted as a gap."""

from __future__ import annotations

import _thread
import os

from .. import wire
from ..cpython import native
from ..frames import stacks
from ..originals import Real

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, TypeVar

    Function = TypeVar("Function", bound=Callable[..., Any])

__tracebackhide__ = True


class _ThreadState(_thread._local):
    busy = False  # the thread is doing the agent's work
    record: Any = None


local = _ThreadState()
_gaps = 0  # the address of the shared page


def open_gaps(folder: str) -> None:
    """A mapped page stays writable after a program has closed its descriptors, changed its user or filled the disk."""
    global _gaps
    descriptor = wire.reserve_gaps(folder)
    try:
        _gaps = native.map_shared(descriptor, wire.GAP_SIZE * len(wire.GAPS))
    finally:
        Real.close(descriptor)


def note_gap(gap: int, what: str) -> None:
    if _gaps:
        text = f"{what} (in process {Real.getpid()})".encode("utf-8", "replace")[: wire.GAP_SIZE - 1]
        native.write(_gaps + gap * wire.GAP_SIZE, text + b"\0")


def _is_from_a_signal_handler(error: BaseException) -> bool:
    """A handler runs on top of whatever code is running, and gets that code's frame as an argument."""
    traceback = error.__traceback__
    while traceback is not None:
        frame, traceback = traceback.tb_frame, traceback.tb_next
        if not stacks.is_ours(frame.f_code):
            given = [part for value in frame.f_locals.values() for part in (value if type(value) is tuple else [value])]
            if any(part is frame.f_back for part in given):
                return True
    return False


def excuse(error: Exception, gap: int, what: str) -> bool:
    """Note a failure of the agent's. Return False if the exception is the program's own, and so must go on."""
    if _is_from_a_signal_handler(error):
        return False
    reason = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else type(error).__name__
    note_gap(gap, f"{what}: {reason}")
    if isinstance(error, RecursionError):
        native.after_overflow()
    return True


def contained(what: str, gap: int = wire.DETAIL) -> Callable[[Function], Function]:
    """For a function that records `what`. If it fails, it returns None."""

    def contain(function: Any) -> Any:
        def run(*args: Any, **kwargs: Any) -> Any:
            was_busy, local.busy = local.busy, True
            try:
                return function(*args, **kwargs)
            except Exception as error:
                try:
                    is_ours = excuse(error, gap, what)
                except (RecursionError, MemoryError):
                    is_ours = True
                    native.after_overflow()
                if not is_ours:
                    raise
            finally:
                local.busy = was_busy

        return run

    return contain
