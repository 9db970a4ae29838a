"""Note the asyncio tasks that raise or are cancelled. By the time of a hang, nothing may refer to them any more.

No hook runs as a task starts, steps or returns.
"""

from __future__ import annotations

import sys
from _weakref import ref
from collections import deque

from ..cpython import origins
from ..frames import coroutines, stacks
from ..loops import asyncio_tasks
from ..originals import Real
from ..recording.containment import contained
from ..wire.records import ThreadFacts
from . import jobs, patching

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, Callable

__tracebackhide__ = True

_HEAP_TYPE = 1 << 9
_MOST_AT_ONE_PLACE = 4
IDS = 1_000_000  # Each process has so many ids for its tasks: the lower half for pending ones, the rest for ended ones.
ended: deque[EndedTask] = deque(maxlen=64)
on_cancel: list[Callable[[Any], None]] = []
_watched: set[type] = set()


class EndedTask(jobs.FailedJob):
    """Without an error, it is being cancelled. It keeps neither the task nor anything of the task's."""

    def __init__(self, task: Any, error: BaseException | None) -> None:
        super().__init__(*((BaseException(), None) if error is None else (error, error.__traceback__)))
        self.task, self.name = ref(task), asyncio_tasks.name_of(task)
        self.cancelled = error is None or task.cancelled()
        if error is None:
            frames = [frame for _, frame in coroutines.chain(asyncio_tasks.coroutine_of(task))]
            self.error, self.last_stack = "CancelledError", stacks.sites(frames[::-1])
            self.take_frames([(frame, frame.f_lasti) for frame in frames])

    @property
    def is_over(self) -> bool:
        """A task may catch its cancellation, and go on."""
        task = self.task()
        return task is None or (task.done() and (task.cancelled() or not self.cancelled))

    def facts(self) -> ThreadFacts:
        own = [site for site in self.last_stack if not origins.is_installed(site[0])] or self.last_stack
        return super().facts()._replace(tid=_id(self.serial), name=f"task {self.name}, {own[-1][2]}", job=False)


def _id(serial: int) -> int:
    return -(Real.getpid() * IDS + IDS // 2 + serial % (IDS // 2))


def returned(task: Any, code: CodeType) -> ThreadFacts:
    """For a task that has ended normally, and has left work in its queue."""
    name, site = (
        f"task {asyncio_tasks.name_of(task)}, {code.co_name}",
        (code.co_filename, code.co_firstlineno, code.co_name),
    )
    return ThreadFacts(Real.getpid(), _id(id(task) >> 4), name, "ended", last_stack=[site], left_work=True)


@contained("the end of a task")
def _note(task: Any, error: BaseException | None) -> None:
    is_noted = ended and ended[-1].task() is task and ended[-1].cancelled == (error is None)
    if is_noted or asyncio_tasks.coroutine_of(task) is None:
        return
    record = EndedTask(task, error)
    alike = [one for one in ended if one.last_stack == record.last_stack]
    if len(alike) >= _MOST_AT_ONE_PLACE:  # a flood of one kind must not push the others out
        ended.remove(alike[0])
    if record.last_stack:
        ended.append(record)


def watch(loop: Any) -> None:
    """Called as each loop starts."""
    if type(loop) in _watched or not hasattr(type(loop), "call_exception_handler"):
        return
    _watched.add(type(loop))
    owner = next(kind for kind in type(loop).__mro__ if "call_exception_handler" in vars(kind))
    for kind, wrap in (
        (owner if owner.__flags__ & _HEAP_TYPE else type(loop), _watch_unretrieved),
        (sys.modules["asyncio"].Task, _watch_methods),
    ):
        if kind is type(loop) or kind not in _watched:
            _watched.add(kind)
            wrap(kind)


def _watch_unretrieved(kind: Any) -> None:
    original = kind.call_exception_handler

    def call_exception_handler(self: Any, context: Any) -> Any:
        if type(context) is dict and context.get("exception") is not None:
            _note(context.get("future"), context["exception"])
        return original(self, context)

    patching.replace(kind, "call_exception_handler", call_exception_handler)


def _watch_methods(kind: Any) -> None:
    original_cancel, original_exception = kind.cancel, kind.exception

    def cancel(self: Any, *args: Any, **kwargs: Any) -> Any:
        caller = sys._getframe().f_back  # timeouts and task groups cancel all the time, and deal with the result
        if caller is not None and not origins.is_installed(caller.f_code.co_filename) and not self.done():
            _note(self, None)
        for call in on_cancel:
            call(self)
        return original_cancel(self, *args, **kwargs)

    def exception(self: Any) -> Any:
        try:
            error = original_exception(self)
        except BaseException as raised:
            stacks.leave_traceback(raised)
            raise
        if error is not None and not origins.is_installed(sys._getframe(1).f_code.co_filename):
            _note(self, error)
        return error

    patching.replace(kind, "cancel", cancel)
    patching.replace(kind, "exception", exception)
