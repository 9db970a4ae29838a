"""What the agent asks of an event loop."""

from __future__ import annotations

import sys
from types import CoroutineType, GeneratorType

from ..wire.liveness import NotUnderstood

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType, ModuleType
    from typing import Any, Sequence

    from ..frames.census import Census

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
    EXACT_CLASS = ("", "")  # the module and the name of the only class that the proof accepts
    BASE_CLASS = ("", "")  # the same for the base of all classes that the diagnosis reads
    PACKAGES: Sequence[str] = ()  # the libraries whose code runs while a task sleeps and wakes
    MODULES: Sequence[str] = ()  # how the modules of the loop's and the tasks' own classes begin
    POLLING_MODULES: Sequence[str] = ()  # how the modules begin that an idle loop is in
    SLEEP = ""  # the module whose `sleep` only sets a timer of this loop

    def __init__(self, loop: Any) -> None:
        self.loop = loop

    # What the proof asks. These methods must refuse all that they do not understand.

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

    # What the diagnosis asks. These methods may guess.

    @staticmethod
    def behind_finalizer(finalizer: Any) -> Any:
        """The loop, if this hook for asynchronous generators is one that this kind of loop installs."""
        raise NotImplementedError

    @staticmethod
    def is_run_by(frame: FrameType) -> bool:
        """Whether this is the frame that runs the loop, so that all further in belongs to the loop."""
        raise NotImplementedError

    def is_running(self) -> bool:
        raise NotImplementedError

    def now(self) -> float:
        """The time on the clock by which its deadlines are set."""
        raise NotImplementedError

    def tasks(self) -> list[tuple[Any, Any, str]]:
        """Each task that has not ended, with its coroutine and its name."""
        raise NotImplementedError

    def is_main(self, task: Any) -> bool:
        """Whether the loop stops when this task ends."""
        raise NotImplementedError

    def is_helper(self, frames: Sequence[FrameType]) -> bool:
        """Whether the task with these frames is the loop's own, and no part of the program."""
        return False

    def awaited_future(self, task: Any) -> Any:
        """None if the task awaits none, or if this kind of loop has no futures."""
        return None

    def is_ready(self, task: Any) -> bool:
        """Whether the task is known to wait only for its turn."""
        return False

    def has_deadline(self, task: Any) -> bool:
        """Whether a deadline, however far off, will cancel the task without being among the pending callbacks."""
        return False

    def is_woken_by_timer(self, sleeps: Sequence[FrameType]) -> bool:
        """Whether the task that is in these calls of `sleep` will go on, even if it has no deadline."""
        return False

    def timeout_of(self, frame: FrameType) -> float:
        """The seconds that were given to this call, if it is one of the loop's functions that take a timeout."""
        return float("inf")

    def pending_callbacks(self, census: Census) -> list[Any]:
        """What it has yet to call, at once, at a time or for a descriptor, together with the arguments."""
        return []

    def will_complete(self, future: Any) -> bool:
        """Whether a thread has handed it the work for this Future of `concurrent.futures`."""
        return False
