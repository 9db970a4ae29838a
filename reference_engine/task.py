"""A call that one thread makes on behalf of another."""

from __future__ import annotations

import threading

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any


class Task:
    def __init__(self, work: Callable[[], Any]) -> None:
        self.done = threading.Event()
        self._work = work
        self._value: Any = None
        self._error: BaseException | None = None

    def run(self) -> None:
        """Make the call and keep what comes of it. Whoever runs the task then sets `done`."""
        try:
            self._value = self._work()
        except BaseException as error:
            self._error = error

    def result(self) -> Any:
        self.done.wait()
        if self._error is not None:
            raise self._error
        return self._value


def results(tasks: Sequence[Task]) -> list[Any]:
    """Return every result or raise the first error, but only once none of the tasks is still running."""
    for task in tasks:
        task.done.wait()
    return [task.result() for task in tasks]


def shares(length: int, count: int) -> list[slice]:
    """Cut `length` items into at most `count` even runs, none of them empty."""
    count = min(count, length)
    return [slice(length * index // count, length * (index + 1) // count) for index in range(count)]
