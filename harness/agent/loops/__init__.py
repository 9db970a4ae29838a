"""One adapter for each kind of event loop. Only these know a loop's insides.

To support another loop, write a subclass of `Adapter` in a file of its own, and enter it in `_ADAPTERS`.
"""

from __future__ import annotations

from itertools import takewhile

from .adapter import Adapter, loaded
from .asyncio_loop import AsyncioLoop
from .trio_loop import TrioLoop
from .uvloop_loop import UvloopLoop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

_ADAPTERS: tuple[type[Adapter], ...] = (UvloopLoop, AsyncioLoop, TrioLoop)
MODULES = tuple(prefix for adapter in _ADAPTERS for prefix in adapter.MODULES)
_POLLING = tuple(prefix for adapter in _ADAPTERS for prefix in adapter.POLLING_MODULES)


def adapter_of(loop: object) -> Adapter | None:
    """For the proof. It refuses a subclass, which may do anything while it seems to sleep."""
    return next((adapter(loop) for adapter in _ADAPTERS if type(loop) is loaded(*adapter.EXACT_CLASS)), None)


def nearest_adapter(loop: object) -> Adapter | None:
    """For the diagnosis, which reads a subclass as it would read the base."""
    return next((one(loop) for one in _ADAPTERS if issubclass(type(loop), loaded(*one.BASE_CLASS) or ())), None)


def behind_finalizer(finalizer: object) -> Any:
    """The loop that has installed this hook for asynchronous generators, or None."""
    found = (adapter.behind_finalizer(finalizer) for adapter in _ADAPTERS)
    return next((loop for loop in found if loop is not None), None)


def frames_at_work(frames: list[FrameType]) -> list[FrameType]:
    """Of a thread's frames, innermost first, those of the task or callback that its loop is in. An idle loop has none.

    Every adapter is asked, because one kind of loop can run as the guest of another.
    """
    inside = list(takewhile(lambda frame: not any(one.is_run_by(frame) for one in _ADAPTERS), frames))
    is_idle = all(str(frame.f_globals.get("__name__")).startswith(_POLLING) for frame in inside)
    return [] if is_idle else inside
