"""Find the event loops and their pending tasks, and read each task's frames and open `with` blocks."""

from __future__ import annotations

from types import AsyncGeneratorType, FunctionType

from ... import loops
from ...cpython import suspended_frames
from ...cpython.origins import is_installed
from ...frames import naming
from ...frames.coroutines import chain
from ...frames.stacks import is_ours
from ...hooks import threads
from ..waits import BlockingCall

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Iterator

    from ...frames.census import Census
    from ...loops.adapter import Adapter


def _is_at_yield(value: Any) -> bool:
    return type(value) is AsyncGeneratorType and value.ag_frame is not None and value.ag_await is None


def _entered(coroutine: Any, frame: FrameType, depth: int = 3) -> Iterator[tuple[Any, Any, FrameType]]:
    """What is held, through which manager, and by which frame."""
    for value, is_manager in suspended_frames.contents(coroutine, frame):
        if is_manager:
            yield from ((held, value, frame) for held in _behind(value, depth))
        elif depth and _is_at_yield(value):  # a generator keeps its blocks open between two items
            yield from _entered(value, value.ag_frame, depth - 1)


def _behind(manager: Any, depth: int) -> Iterator[Any]:
    """The manager, and what entering it has entered."""
    yield manager
    stored = naming.attributes(manager) if depth else {}
    generator: Any = stored.get("gen")
    enter = naming.of_class(manager, "__aenter__")
    if _is_at_yield(generator):
        yield generator.ag_frame
        yield from (one for one, _, _ in _entered(generator, generator.ag_frame, depth - 1))
    inner = [getattr(callback, "__self__", None) for _, callback in stored.get("_exit_callbacks", ())]
    names = enter.__code__.co_names if type(enter) is FunctionType else ()
    if "acquire" in names or "__aenter__" in names:
        inner += [stored[name] for name in {*names, "_lock"} if naming.of_class(stored.get(name), "release")]
    for one in inner:
        yield from _behind(one, depth - 1)


class Task:
    def __init__(self, task: Any, coroutine: Any, name: str, loop: Loop) -> None:
        self.task, self.name, self.loop = task, _short(name), loop
        self.future = loop.adapter.awaited_future(task)
        steps = list(chain(coroutine))
        self.frames = [frame for _, frame in reversed(steps)]  # innermost first
        self.place = tuple((id(frame.f_code), frame.f_lasti) for frame in self.frames)
        own = (index for index, frame in enumerate(self.frames) if not is_installed(frame.f_code.co_filename))
        self.inner = self.frames[: next(own, None)]  # the libraries' frames through which it waits
        self.outer = self.frames[len(self.inner) :]  # the rest, which begin with the user's code
        self.entered = [entry for step in steps for entry in _entered(*step)]
        for frame in self.frames:
            # The task is not yet inside a block that it is entering, and a Condition releases its lock while it waits.
            if frame.f_code.co_name in ("__aenter__", "wait"):
                self._leave(frame.f_locals.get("self"))
        self.wait = BlockingCall("future", self.future, False, self.frames)
        self.parts: list[Any] = []  # the awaited object, and those that it is made of
        self.needs: list[Task] = []  # often shared between tasks, and never changed in place
        self.threads: list[int] = []
        self.id = 0

    @property
    def own(self) -> list[FrameType]:
        """Its frames without those of the libraries that run it and through which it waits."""
        frames = list(self.outer)
        while frames and is_installed(frames[-1].f_code.co_filename):
            frames.pop()
        return frames

    @property
    def scopes(self) -> list[Any]:
        """The managers of the blocks that it is in, some of which can cancel it."""
        managers = [manager for held, manager, _ in self.entered if held is manager]
        managers += [naming.attribute(manager, name) for manager in managers for name in ("cancel_scope", "_scope")]
        return [one for one in managers if naming.of_class(one, "cancel") or naming.of_class(one, "reschedule")]

    def _leave(self, manager: object) -> None:
        last = [index for index, entry in enumerate(self.entered) if entry[0] is manager and entry[1] is manager]
        if last:
            self.entered[last[-1] :] = [entry for entry in self.entered[last[-1] :] if entry[1] is not manager]


class Loop:
    def __init__(self, ident: int, adapter: Adapter, thread_frames: list[FrameType]) -> None:
        self.ident, self.adapter = ident, adapter
        self.frames = loops.frames_at_work([frame for frame in thread_frames if not is_ours(frame.f_code)])
        self.idle = not self.frames  # it is not in the middle of a task or a callback
        self.running = ""  # the name of the task that it is in the middle of
        suspended, at_work = [], set(map(id, self.frames))
        for task, coroutine, name in adapter.tasks():
            if id(getattr(coroutine, "cr_frame", None)) in at_work:
                self.running = _short(name)
            else:
                suspended.append(Task(task, coroutine, name, self))
        self.tasks = [one for one in suspended if not adapter.is_helper(one.frames) or adapter.is_main(one.task)]
        self.tasks.sort(key=lambda task: (len(task.name), task.name))
        self.main = next((one for one in self.tasks if adapter.is_main(one.task)), None)


def _short(name: object) -> str:
    """trio and anyio name a task after its function, with the whole path to it."""
    parts = name.split(".") if type(name) is str else ["Task"]
    return parts[-1] if all(part.isidentifier() or part == "<locals>" for part in parts) else ".".join(parts)


def running_loops(stacks: dict[int, list[FrameType]], census: Census) -> dict[int, Loop]:
    """Both `stacks` and the result are by the thread's ident."""
    found = {}
    for ident, frames in stacks.items():
        record = threads.by_ident.get(ident)
        adapter = loops.nearest_adapter(record.loop()) if record and record.loop else None
        if adapter and adapter.is_running() and census.admits_tasks(len(adapter.tasks())):
            found[ident] = Loop(ident, adapter, frames)
    return found
