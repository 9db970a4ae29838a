"""One adapter for each kind of event loop. Only these know a loop's insides."""

from __future__ import annotations

from .adapter import Adapter
from .asyncio_loop import AsyncioLoop
from .trio_loop import TrioLoop
from .uvloop_loop import UvloopLoop

_ADAPTERS: tuple[type[Adapter], ...] = (UvloopLoop, AsyncioLoop, TrioLoop)


def adapter_of(loop: object) -> Adapter | None:
    return next((adapter(loop) for adapter in _ADAPTERS if adapter.suits(loop)), None)
