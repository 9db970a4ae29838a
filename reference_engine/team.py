"""The worker threads and the open run of one trainer in one process."""

from __future__ import annotations

import queue
import threading
from functools import partial

from .lineage import generation
from .task import Task, results, shares

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import TypeVar

    Item = TypeVar("Item")
    Result = TypeVar("Result")


class Team:
    def __init__(self, size: int) -> None:
        self.turn = threading.RLock()
        self.losses: list[float] = []
        self._size = size
        # stop() runs in a finalizer, which can interrupt a worker inside get(). Only SimpleQueue allows that.
        self._inboxes: list[queue.SimpleQueue[Task | None]] = []

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Apply `function` to every item, each worker taking a share. The caller holds `turn`."""
        if self._size == 1:
            return _apply(function, items)
        self._start()
        tasks = [Task(partial(_apply, function, items[share])) for share in shares(len(items), self._size)]
        for inbox, task in zip(self._inboxes, tasks):
            inbox.put(task)
        return [result for share in results(tasks) for result in share]

    def stop(self) -> None:
        """Have each worker exit after the work it already has. This never waits, so a worker may call it too."""
        for inbox in self._inboxes:
            inbox.put(None)

    def _start(self) -> None:
        for index in range(len(self._inboxes), self._size):
            inbox: queue.SimpleQueue[Task | None] = queue.SimpleQueue()
            threading.Thread(target=_serve, args=(inbox,), name=f"trainer-{index}", daemon=True).start()
            self._inboxes.append(inbox)


def _apply(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return [function(item) for item in items]


def _serve(inbox: queue.SimpleQueue[Task | None]) -> None:
    born_in = generation()
    while True:
        task = inbox.get()
        if task is None:
            return
        task.run()
        if generation() != born_in:
            return  # The task forked and this is the child, where nobody waits for it.
        task.done.set()
        del task  # It refers to the trainer, whose finalizer is what ends this loop.
