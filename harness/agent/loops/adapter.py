"""What the agent asks of an event loop."""

from __future__ import annotations

import sys
from types import CoroutineType, GeneratorType

from ..wire.liveness import NotUnderstood

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType, ModuleType
    from typing import Any, Sequence

MOST_TIMERS = 500  # with more, even to look through them would hold the loop up


def loaded(module: str, name: str) -> Any:
    """None if the program has not imported that module."""
    return getattr(sys.modules.get(module), "__dict__", {}).get(name)


def frames_of(coroutine: Any) -> list[FrameType]:
    """Outermost first, if each coroutine awaits the next directly. Another awaitable could act on each step."""
    frames: list[Any] = []
    while type(coroutine) is CoroutineType:
        frames.append(coroutine.cr_frame)
        coroutine = coroutine.cr_await
    if type(coroutine) is GeneratorType:
        frames.append(coroutine.gi_frame)
    if not frames or None in frames:
        raise NotUnderstood("a task that is no plain coroutine")
    return frames


class Adapter:
    PACKAGES: Sequence[str] = ()
    SLEEP = ""  # the module whose `sleep` only sets a timer of this loop

    def __init__(self, loop: Any) -> None:
        self.loop = loop

    @staticmethod
    def suits(loop: object) -> bool:
        raise NotImplementedError

    def tasks_with_timers(self, frames: Sequence[FrameType], *, is_main: bool) -> list[list[FrameType]]:
        """The frames of the only tasks that can run again. `frames` are the thread's, innermost first.

        Raises NotUnderstood unless the loop is asleep, watches no descriptor of the program's, and has only timers that
        end the sleep of a task. In the main thread, it must also be waiting for a task that is not among those.
        """
        raise NotImplementedError

    def machinery(self) -> list[Any]:
        """The objects, classes and functions that run while a task sleeps and wakes."""
        raise NotImplementedError

    def packages(self) -> list[ModuleType]:
        return [sys.modules[name] for name in (*self.PACKAGES, "anyio", "sniffio") if name in sys.modules]

    def sleep_functions(self) -> list[Any]:
        """All that a sleep calls on its way to the loop. anyio's goes through a backend."""
        backends = [
            loaded("anyio._backends._asyncio", "AsyncIOBackend"),
            loaded("anyio._backends._trio", "TrioBackend"),
        ]
        return [*self.sleeps(), *(vars(backend).get("sleep") for backend in backends if backend is not None)]

    def sleeps(self) -> list[Any]:
        return [sleep for sleep in (loaded(self.SLEEP, "sleep"), loaded("anyio._core._eventloop", "sleep")) if sleep]
