"""Find the pools of threads, whichever library made them: threads that take jobs from one queue, in a loop."""

from __future__ import annotations

from ..cpython import frame_memory, origins
from ..frames import naming
from ..hooks import threads
from . import reach, waits
from .scopes import Scope

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Iterable, Iterator, Mapping

_OUTERMOST = 8  # of a thread's frames, those among which a worker's loop is looked for
_MOST_JOBS, _MOST_FIELDS = 16, 16
_EXECUTORS = ("concurrent.futures.thread", "multiprocessing.pool")


class Executor:
    def __init__(self, queue: Any, *, is_standard: bool) -> None:
        self.queue, self.is_standard = queue, is_standard
        self.workers: list[int] = []
        self.has_idle_worker = False
        self.queued = {key for item in naming.items(queue) for key in keys_of(item)}
        self._jobs: list[tuple[str, threads.Job]] | None = None

    def jobs(self) -> list[tuple[str, threads.Job]]:
        """The first of those that wait for a worker of the standard library, with their functions' names."""
        if self._jobs is None:
            self._jobs = []
            for item in naming.items(self.queue)[:_MOST_JOBS] if self.is_standard else ():
                stored, job = naming.attributes(item), threads.Job()
                call = stored.get("task") or [stored.get(name) for name in ("fn", "args", "kwargs")]
                job.take_call(*(item[2:] if _is_pools_job(item) else call))
                self._jobs += [(code.co_name, job) for code, _ in job.codes[:1]]
        return self._jobs


class Workers:
    def __init__(self, stacks: Mapping[int, list[FrameType]], blocked: Mapping[int, waits.BlockingCall | None]) -> None:
        """Both are by ident."""
        self._executors: dict[int, Executor] = {}
        self._running: dict[object, int] = {}  # the worker that has each part of a job in hand
        for ident, frames in stacks.items():
            wait = blocked[ident]
            for frame in frames[-_OUTERMOST:]:
                self._read(ident, frame, wait.subject if wait else None)
        self.executors = list(self._executors.values())

    def _read(self, ident: int, frame: FrameType, awaited: object) -> None:
        module = origins.installed_module(frame)
        queues = list(_queues_served(frame))
        for queue in queues:
            if id(queue) not in self._executors:
                self._executors[id(queue)] = Executor(queue, is_standard=module in _EXECUTORS)
            executor = self._executors[id(queue)]
            if ident not in executor.workers[-1:]:
                executor.workers.append(ident)
            executor.has_idle_worker = executor.has_idle_worker or queue is awaited
        # trio's threads get their jobs without a queue.
        if (queues or module.startswith("trio.")) and not any(queue is awaited for queue in queues):
            for value in frame_memory.variables(frame).values():
                self._running.update((key, ident) for key in keys_of(value, 1) if key != id(awaited))

    def running(self, results: Iterable[object]) -> list[int]:
        """The workers whose present jobs will complete these futures."""
        return list(dict.fromkeys(self._running[key] for key in map(_key, results) if key in self._running))

    def behind(self, results: Iterable[object]) -> Executor | None:
        """The pool whose workers are all busy, and in whose queue a job waits that has one of these objects."""
        keys = set(map(_key, results))
        return next((one for one in self.executors if not (one.has_idle_worker or one.queued.isdisjoint(keys))), None)


def _queues_served(frame: FrameType) -> Iterator[Any]:
    """The queues that a loop which the frame is in takes its items from."""
    code = frame.f_code
    if "get" not in code.co_names or code.co_name == "<module>":
        return
    scope = Scope.of_frame(frame)
    here, flow = scope.position, scope.outline.flow
    for queue, index in waits.queue_gets(scope, scope.outline.calls):
        if reach.is_queue(queue) and here in flow.following(index, raising=True) and here in flow.following(here):
            yield queue


def _key(result: object) -> object:
    """What ties a Future, or a ThreadPool's result, to its job."""
    number = naming.attribute(result, "_job") if type(result).__module__ == "multiprocessing.pool" else None
    return id(result) if number is None else ("job", number)


def _is_pools_job(item: Any) -> bool:
    return type(item) is tuple and len(item) == 5 and type(item[0]) is int


def keys_of(item: Any, depth: int = 2) -> list[object]:
    """Of a job and its fields, among which is whatever its sender waits on."""
    if _is_pools_job(item):
        return [("job", item[0])]
    if type(item).__module__ == "concurrent.futures.thread":  # the other fields are the arguments of the job's call
        return [id(naming.attribute(item, "future"))]
    fields = item if issubclass(type(item), tuple) else list(naming.attributes(item).values())
    inner = [key for field in fields[:_MOST_FIELDS] for key in keys_of(field, depth - 1)] if depth else []
    return [id(item), *inner]
