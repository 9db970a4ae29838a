"""Note which event loop each thread runs, and what the program does with signals.

Every loop that supports asynchronous generators installs hooks for them as it starts, and those lead to the loop.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import sys
from _weakref import ref
from types import FunctionType

from .. import wire
from ..frames import stacks
from ..recording import journal
from ..recording.containment import contained
from ..wire import records
from . import patching, threads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

__tracebackhide__ = True

on_start: list[Callable[[Any], None]] = []


@contained(*records.LoopStarted.gap)
def _note_loop(*_: object) -> None:
    from .. import loops

    loop, record = loops.behind_finalizer(sys.get_asyncgen_hooks().finalizer), threads.current()
    if loop is not None:
        from . import tasks

        if record.loop is None:
            journal.write(records.LoopStarted(tid=record.tid))
        tasks.watch(loop)
        for call in on_start:
            call(loop)
    if loop is not None or record.loop is not None:
        record.loop = ref(loop) if type(loop).__weakrefoffset__ else lambda: None


@contained(*records.WakeupSet.gap)
def _note_wakeup(_previous: int, descriptor: int, *_: object) -> None:
    journal.write(records.WakeupSet(is_set=descriptor != -1))


@contained(*records.HandlerSet.gap)
def _note_handler(_previous: object, number: int, handler: Any) -> None:
    if number in (wire.SNAPSHOT_SIGNAL, wire.SLEEPER_SNAPSHOT_SIGNAL):
        is_ours = type(handler) is FunctionType and stacks.is_ours(handler.__code__)
        journal.write(records.HandlerSet(number=int(number), is_ours=is_ours))


def install() -> None:
    patching.observe("set_asyncgen_hooks", _note_loop, sys)
    patching.observe("signal", _note_handler, _signal)
    patching.observe("set_wakeup_fd", _note_wakeup, _signal, sys.modules.get("signal"))
