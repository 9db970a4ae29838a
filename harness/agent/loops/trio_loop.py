"""trio, whose loop is its `Runner`."""

from __future__ import annotations

from types import FunctionType

from ..frames import naming
from ..wire.liveness import NotUnderstood
from .adapter import MOST_TIMERS, Adapter, frames_of, loaded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Sequence

_RUN, _TIMEOUTS = "trio._core._run", "trio._timeouts"


class TrioLoop(Adapter):
    EXACT_CLASS = BASE_CLASS = (_RUN, "Runner")
    PACKAGES = ("trio", "outcome", "attr")
    MODULES = ("trio._core",)
    POLLING_MODULES = ("trio._core._io_",)
    SLEEP = _TIMEOUTS

    def tasks_with_timers(self, frames: Sequence[FrameType], *, is_main: bool) -> list[list[FrameType]]:
        try:
            self._require_only_timers(frames)
            deadlines = self.loop.deadlines._heap
            if len(deadlines) > MOST_TIMERS:
                raise NotUnderstood("too many deadlines")
            tasks = [_only_task_in(scope) for when, _, scope in deadlines if when == scope._registered_deadline]
            if is_main and any(task is self.loop.main_task for task in tasks):
                raise NotUnderstood("the main task runs, as that of a service does")
            return [frames_of(task.coro) for task in tasks]
        except AttributeError:
            raise NotUnderstood("this release of trio is built in another way") from None

    def _require_only_timers(self, frames: Sequence[FrameType]) -> None:
        runner, entries = self.loop, self.loop.entry_queue
        expected = [type(runner.io_manager).get_events.__code__, loaded(_RUN, "run").__code__]
        if [frame.f_code for frame in frames[:2]] != expected:
            raise NotUnderstood("the loop is at work")
        if runner.runq or entries.queue or entries.idempotent_queue or runner.waiting_for_idle:
            raise NotUnderstood("the loop has work")
        if type(runner.clock) is not loaded(_RUN, "SystemClock") or any(runner.instruments.values()):
            raise NotUnderstood("the loop has an instrument or another clock")
        watched = {number for number, one in runner.io_manager._registered.items() if one.read_task or one.write_task}
        if watched - {entries.wakeup.wakeup_sock.fileno()}:
            raise NotUnderstood("the loop watches descriptors")

    def machinery(self) -> list[Any]:
        helpers = [loaded(_TIMEOUTS, name) for name in ("sleep_until", "sleep_forever", "move_on_at")]
        return [self.loop.clock, self.loop.io_manager, self.loop.deadlines, *helpers, *self.sleep_functions()]

    @staticmethod
    def behind_finalizer(finalizer: Any) -> Any:
        return naming.closure(finalizer).get("runner") if type(finalizer) is FunctionType else None

    @staticmethod
    def is_run_by(frame: FrameType) -> bool:
        return frame.f_code.co_name == "run" and frame.f_globals.get("__name__") == _RUN

    def is_running(self) -> bool:
        return True  # a Runner is made for one run

    def now(self) -> float:
        return float(self.loop.clock.current_time())

    def tasks(self) -> list[tuple[Any, Any, str]]:
        return [(task, task.coro, task.name) for task in list(self.loop.tasks)]

    def is_main(self, task: Any) -> bool:
        return task is self.loop.main_task

    def is_helper(self, frames: Sequence[FrameType]) -> bool:
        return all(str(frame.f_globals.get("__name__")).startswith(self.MODULES) for frame in frames)

    def has_deadline(self, task: Any) -> bool:
        status = getattr(task, "_cancel_status", None)
        return status is not None and bool(status.effective_deadline() < float("inf"))


def _only_task_in(scope: Any) -> Any:
    """If that task is in a sleep, its innermost scope is the sleep's own."""
    status = scope._cancel_status
    if status is None or status._children or len(status._tasks) != 1:
        raise NotUnderstood("a deadline that is no sleep")
    return next(iter(status._tasks))
