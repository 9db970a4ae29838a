"""Note the jobs that raise in a pool of threads. The pool keeps the exception in a result that may never be read."""

from __future__ import annotations

import sys
from collections import deque

from ..frames import stacks
from ..originals import Real
from ..recording import failures
from ..recording.containment import contained
from ..wire import records
from . import patching, threads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import TracebackType
    from typing import Any, Callable

__tracebackhide__ = True

failed: deque[FailedJob] = deque(maxlen=16)
_watched: set[str] = set()


class FailedJob(threads.Job):
    """It keeps neither the exception nor its frames."""

    def __init__(self, error: BaseException, traceback: TracebackType | None) -> None:
        super().__init__()
        self.pid, self.tid, self.ended_at = Real.getpid(), threads.current().tid, Real.monotonic()
        self.error, self.last_stack = failures.plain_summary(error), stacks.of_traceback(traceback)
        self.take_traceback(traceback)

    def facts(self) -> records.ThreadFacts:
        return records.ThreadFacts(
            pid=self.pid,
            tid=self.tid,
            name=f"job {self.last_stack[-1][2]}",
            fate="ended",
            ended_at=self.ended_at,
            error=self.error,
            last_stack=self.last_stack,
            job=True,
        )


@contained("a job's exception")
def _note(error: object) -> None:
    traceback = BaseException.__traceback__.__get__(error) if issubclass(type(error), BaseException) else None  # type: ignore[union-attr]
    caught_by_pool = False
    while traceback is not None and traceback.tb_frame.f_globals.get("__name__") in _HOOKS:
        traceback, caught_by_pool = traceback.tb_next, True
    if caught_by_pool and stacks.of_traceback(traceback):
        failed.append(FailedJob(error, traceback))  # type: ignore[arg-type]


def _watch_futures(module: Any) -> None:
    future = module._base.Future
    original = future.set_exception

    def set_exception(self: Any, exception: Any) -> Any:
        _note(exception)
        try:
            return original(self, exception)
        except BaseException as error:
            stacks.leave_traceback(error)
            raise

    patching.replace(future, "set_exception", set_exception)


def _watch_results(module: Any) -> None:
    def watched(original: Callable[..., Any]) -> Callable[..., Any]:
        def _set(self: Any, index: int, outcome: Any) -> Any:
            if not outcome[0]:
                _note(outcome[1])
            return original(self, index, outcome)

        return _set

    for kind in (module.ApplyResult, module.MapResult):
        patching.replace(kind, "_set", watched(kind._set))


# By the module of the pool: a class that it defines last, and how to watch it.
_HOOKS = {
    "concurrent.futures.thread": ("ThreadPoolExecutor", _watch_futures),
    "multiprocessing.pool": ("ThreadPool", _watch_results),
}


def watch_pools() -> None:
    """A pool starts a thread before it runs a job, and that is early enough. So nothing need be imported."""
    for name, (last, watch) in _HOOKS.items():
        if name not in _watched and last in getattr(sys.modules.get(name), "__dict__", ()):
            _watched.add(name)
            watch(sys.modules[name])


def install() -> None:
    threads.before_start.append(watch_pools)
