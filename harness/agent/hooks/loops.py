"""Note which event loop each thread runs, and whether signals are written to a descriptor.

Every loop that supports asynchronous generators installs hooks for them as it starts, and those lead to the loop.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import sys
from _weakref import ref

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
def _note_loop() -> None:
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
def _note_wakeup(descriptor: int, *_: object) -> None:
    journal.write(records.WakeupSet(is_set=descriptor != -1))


def _followed_by(original: Any, note: Callable[..., None]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            result = original(*args, **kwargs)
        except BaseException as error:
            stacks.leave_traceback(error)
            raise
        note(*args)
        return result

    return call


def install() -> None:
    patching.replace_builtin(sys, "set_asyncgen_hooks", _followed_by(sys.set_asyncgen_hooks, lambda *_: _note_loop()))
    for module in filter(None, (_signal, sys.modules.get("signal"))):
        patching.replace_builtin(module, "set_wakeup_fd", _followed_by(module.set_wakeup_fd, _note_wakeup))
