"""A pool of worker threads that starts on first use and can be paused."""

from __future__ import annotations

import queue
import threading

from .lineage import generation
from .task import Task

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# One flag for all pools: a worker of one engine may be running on behalf of another engine's worker.
_thread = threading.local()


def on_worker() -> bool:
    return getattr(_thread, "is_worker", False)


class WorkerPool:
    def __init__(self, name: str, size: int) -> None:
        self._name = name
        self._size = size
        self.forget_callers()
        self.forget_workers()

    def forget_callers(self) -> None:
        """Drop all record of threads that were using the pool. Safe only while the process has one thread."""
        self._gate = threading.Condition(threading.Lock())
        self._unfinished = 0
        self._pauses = 0

    def forget_workers(self) -> None:
        """Make the next use start new workers. Safe only while the process has one thread."""
        self._started = False
        self._tasks: queue.Queue[Task] = queue.Queue()

    def run(self, work: Callable[[], object]) -> None:
        """Call `work` on a worker, wait for it, and raise what it raised."""
        task = Task(work)
        with self._gate:
            while self._pauses:
                self._gate.wait()
            if not self._started:
                self._start()
            self._unfinished += 1
            self._tasks.put(task)
        task.result()

    def pause(self) -> None:
        """Admit no new work until each pause has had its `resume`. Busy callers could starve a drain otherwise."""
        with self._gate:
            self._pauses += 1

    def drain(self) -> None:
        """Wait for all admitted work."""
        with self._gate:
            while self._unfinished:
                self._gate.wait()

    def resume(self) -> None:
        with self._gate:
            self._pauses -= 1
            self._gate.notify_all()

    def _start(self) -> None:
        for index in range(self._size):
            threading.Thread(target=self._serve, name=f"{self._name}-{index}", daemon=True).start()
        self._started = True

    def _serve(self) -> None:
        _thread.is_worker = True
        born_in = generation()
        while True:
            task = self._tasks.get()
            task.run()
            if generation() != born_in:
                return  # The task forked and this is the child, where nobody waits for it.
            with self._gate:
                self._unfinished -= 1
                self._gate.notify_all()
            task.done.set()
            del task  # An idle worker must not keep a graph alive.
