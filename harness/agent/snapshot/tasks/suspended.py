"""Find the event loops and their pending tasks, and read each task's frames and open `with` blocks."""

from __future__ import annotations

import gc
import sys
from types import AsyncGeneratorType, FunctionType, MethodType

from ...cpython import versions
from ...cpython.origins import is_installed
from ...frames import naming
from ...frames.coroutines import chain
from ...frames.stacks import is_ours
from ...hooks import threads
from ..reach import LOOPS
from ..waits import BlockingCall

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Iterator

    from ..census import Census

_EXITS = ("__aexit__", "__exit__")


def contents(coroutine: Any, frame: FrameType) -> list[Any]:
    """Its variables and its value stack."""
    return gc.get_referents(coroutine if versions.GENERATORS_OWN_THEIR_FRAMES else frame)


def _entered(coroutine: Any, frame: FrameType, depth: int = 3) -> Iterator[tuple[Any, Any, FrameType]]:
    """What is held, through which manager, and by which frame. Inside `with`, the way out lies on the value stack."""
    parts = contents(coroutine, frame)
    for index, part in enumerate(parts):
        kind = type(part)
        if kind is MethodType and getattr(part.__func__, "__name__", "") in _EXITS:
            yield from ((one, part.__self__, frame) for one in _behind(part.__self__, depth))
        elif kind is FunctionType and part.__name__ in _EXITS and part.__code__ is not frame.f_code:  # since 3.14
            yield from (
                (one, manager, frame) for manager in parts[index + 1 : index + 2] for one in _behind(manager, depth)
            )
        elif kind is AsyncGeneratorType and depth and part.ag_frame is not None and part.ag_await is None:
            yield from _entered(part, part.ag_frame, depth - 1)  # it keeps its blocks open between two items


def _behind(manager: Any, depth: int) -> Iterator[Any]:
    """The manager, and what entering it has entered."""
    yield manager
    stored = naming.attributes(manager) if depth else {}
    generator, enter = stored.get("gen"), naming.of_class(manager, "__aenter__")
    if type(generator) is AsyncGeneratorType and generator.ag_frame is not None and generator.ag_await is None:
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
        self.future = getattr(task, "_fut_waiter", None)  # trio has none
        steps = list(chain(coroutine))
        self.frames = [frame for _, frame in reversed(steps)]  # innermost first
        self.place = tuple((id(frame.f_code), frame.f_lasti) for frame in self.frames)
        own = (index for index, frame in enumerate(self.frames) if not is_installed(frame.f_code.co_filename))
        self.inner = self.frames[: next(own, None)]  # the libraries' frames through which it waits
        self.entered = [entry for step in steps for entry in _entered(*step)]
        for frame in self.frames:
            if frame.f_code.co_name in ("__aenter__", "wait"):  # not in yet, or a Condition has let go for the while
                self._leave(frame.f_locals.get("self"))
        self.wait = BlockingCall("future", self.future, False, self.frames)
        self.parts: list[Any] = []  # the awaited object, and those that it is made of
        self.needs: list[Task] = []  # often shared between tasks, and never changed in place
        self.threads: list[int] = []
        self.id = 0

    @property
    def own(self) -> list[FrameType]:
        """Its frames without those of the libraries that run it and through which it waits."""
        frames = self.frames[len(self.inner) :]
        while frames and is_installed(frames[-1].f_code.co_filename):
            frames.pop()
        return frames

    @property
    def scopes(self) -> list[Any]:
        """The managers of the blocks that it is in, some of which can cancel it."""
        managers = [manager for held, manager, _ in self.entered if held is manager]
        managers += [naming.attribute(manager, name) for manager in managers for name in ("cancel_scope", "_scope")]
        return [one for one in managers if naming.of_class(one, "cancel") or naming.of_class(one, "reschedule")]

    @property
    def has_deadline(self) -> bool:
        """One of trio's cancel scopes, however far off. The timers of other loops are among their callbacks."""
        status = getattr(self.task, "_cancel_status", None)
        return status is not None and bool(status.effective_deadline() < float("inf"))

    def _leave(self, manager: object) -> None:
        last = [index for index, entry in enumerate(self.entered) if entry[0] is manager and entry[1] is manager]
        if last:
            self.entered[last[-1] :] = [entry for entry in self.entered[last[-1] :] if entry[1] is not manager]


class Loop:
    def __init__(self, ident: int, loop: Any, frames: list[FrameType], idle: bool) -> None:
        self.ident, self.loop = ident, loop
        self.frames = frames  # of the task or callback that it is in the middle of
        self.idle = idle  # it is not in the middle of a task or a callback
        if _is_trios(loop):
            found = [(task, task.coro, task.name) for task in list(loop.tasks)]
            awaited = [loop.main_task]
        else:
            tasks = sys.modules["asyncio"].all_tasks(loop)
            found = [(task, task._coro, task.get_name() if hasattr(task, "get_name") else "Task") for task in tasks]
            awaited = [task for task in tasks if any(map(_stops_the_loop, callbacks(task)))]
        running = set(map(id, frames))
        self.tasks = [Task(*one, self) for one in found if id(getattr(one[1], "cr_frame", self)) not in running]
        self.running = next(
            (_short(name) for _, one, name in found if id(getattr(one, "cr_frame", self)) in running), ""
        )
        self.tasks.sort(key=lambda task: (len(task.name), task.name))
        if _is_trios(loop):  # its own helpers are no part of the program
            self.tasks = [task for task in self.tasks if not _only_trios(task) or task.task in awaited]
        self.main = next((task for task in self.tasks if any(task.task is one for one in awaited)), None)

    def will_complete(self, future: Any) -> bool:
        """Whether `run_coroutine_threadsafe` made this Future for this loop: its closures tie the two together."""
        ready = [handle._callback for handle in list(getattr(self.loop, "_ready", ()))]
        for callback in [*ready, *future._done_callbacks]:
            if type(callback) is FunctionType and callback.__module__ in ("asyncio.tasks", "asyncio.futures"):
                captured = set(map(id, gc.get_referents(*(callback.__closure__ or ()))))
                if id(self.loop) in captured and (id(future) in captured or callback in future._done_callbacks):
                    return True
        return False

    def callbacks(self, census: Census) -> list[Any]:
        """What it has yet to call: at once, at a time, or for a descriptor."""
        kinds = [kind for kind in census.kinds if kind.__name__.endswith("Handle")]
        handles = census.of([kind for kind in kinds if str(kind.__module__).startswith(LOOPS)])
        handles = [one for one in handles if any(part is self.loop for part in gc.get_referents(one))]
        handles = [one for one in handles if naming.attribute(one, "_when") != float("inf")]
        return [part for one in handles for part in gc.get_referents(one) if type(part).__name__ != "Context"]

    def now(self) -> float:
        return float(self.loop.clock.current_time() if _is_trios(self.loop) else self.loop.time())


def callbacks(future: Any) -> list[Any]:
    return [callback for callback, _ in getattr(future, "_callbacks", None) or ()]


def _stops_the_loop(callback: object) -> bool:
    named = type(callback) is FunctionType or type(callback).__name__ == "cython_function_or_method"
    return named and "run_until_complete" in callback.__qualname__  # type: ignore[attr-defined]


def _is_trios(loop: object) -> bool:
    return type(loop).__module__ == "trio._core._run"


def _only_trios(task: Task) -> bool:
    return all(str(frame.f_globals.get("__name__")).startswith("trio._core") for frame in task.frames)


def _short(name: object) -> str:
    """trio and anyio name a task after its function, with the whole path to it."""
    parts = name.split(".") if type(name) is str else ["Task"]
    return parts[-1] if all(part.isidentifier() or part == "<locals>" for part in parts) else ".".join(parts)


def loops(stacks: dict[int, list[FrameType]], census: Census) -> Iterator[Loop]:
    """`stacks` are by ident. uvloop leaves no frame of its own, so a loop begins at the frame that calls it."""
    for ident, frames in stacks.items():
        record, frames = threads.by_ident.get(ident), [one for one in frames if not is_ours(one.f_code)]
        loop = record.loop() if record and record.loop else None
        if loop is not None and (_is_trios(loop) or (hasattr(loop, "is_running") and loop.is_running())):
            start = next((index for index, frame in enumerate(frames) if _runs_a_loop(frame)), len(frames))
            if census.admits_tasks(len(loop.tasks if _is_trios(loop) else sys.modules["asyncio"].all_tasks(loop))):
                yield Loop(ident, loop, frames[:start], all(map(_only_polls, frames[:start])))


def _runs_a_loop(frame: FrameType) -> bool:
    code = frame.f_code
    if frame.f_globals.get("__name__") == "trio._core._run":
        return code.co_name == "run"
    return code.co_name == "run_forever" or not {"run_forever", "run_until_complete"}.isdisjoint(code.co_names)


def _only_polls(frame: FrameType) -> bool:
    module = str(frame.f_globals.get("__name__"))
    return module in ("selectors", "asyncio.base_events") or module.startswith("trio._core._io_")
