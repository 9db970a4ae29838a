"""Run a module on shares of its input, one thread for each device."""

from __future__ import annotations

import threading
from functools import partial

from .task import Task, results, shares
from .tensor import concatenate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from .tensor import Tensor


class DataParallel:
    def __init__(self, module: Callable[[Tensor], Tensor], devices: int) -> None:
        if devices < 1:
            raise ValueError(f"devices must be at least 1, not {devices}")
        self._module = module
        self._devices = devices

    def __call__(self, batch: Tensor) -> Tensor:
        if self._devices == 1:
            return self._module(batch)
        tasks = [Task(partial(self._module, batch[share])) for share in shares(len(batch), self._devices)]
        replicas = [threading.Thread(target=task.run, name=f"replica-{index}") for index, task in enumerate(tasks)]
        for replica in replicas:
            replica.start()
        for replica, task in zip(replicas, tasks):
            replica.join()
            task.done.set()
        return concatenate(results(tasks))
