"""Tell what the threads of an unproven tree are doing: idle, polling or spinning."""

from __future__ import annotations

import time
from collections import defaultdict
from dataclasses import replace

from ..evidence import Activity
from . import procfs
from .hang_proof import Scope

_LOOKS, _PAUSE_SECONDS = 6, 0.02


def observe(scope: Scope) -> tuple[procfs.Sample, dict[int, Activity]]:
    """A sample that shows each thread in a wait if it was ever seen in one, and each thread's activity."""
    seen: dict[int, list[procfs.Task]] = defaultdict(list)
    spent: dict[int, list[int]] = defaultdict(list)
    started = time.monotonic()
    for look in range(_LOOKS):
        time.sleep(_PAUSE_SECONDS if look else 0)
        sample = procfs.sample(scope.roots(), scope.outside, forgiving=True)
        for task in sample.tasks():
            seen[task.tid].append(task)
            if look in (0, _LOOKS - 1):
                spent[task.tid].append(_processor_nanoseconds(task))
    window = (time.monotonic() - started) * 1e9

    def classify(tid: int) -> Activity:
        first, last = seen[tid][0], seen[tid][-1]
        if len(seen[tid]) == _LOOKS and first == last and first.state != "R":
            return Activity.IDLE
        busy = spent[tid][-1] - spent[tid][0] > 0.15 * window or all(task.state == "R" for task in seen[tid])
        return Activity.SPINNING if busy else Activity.POLLING

    def waiting(task: procfs.Task) -> procfs.Task:
        return next((earlier for earlier in reversed(seen[task.tid]) if earlier.call), task)

    processes = {pid: tuple(map(waiting, tasks)) for pid, tasks in sample.processes.items()}
    return replace(sample, processes=processes), {task.tid: classify(task.tid) for task in sample.tasks()}


def _processor_nanoseconds(task: procfs.Task) -> int:
    try:
        return int(procfs.read(f"{task.folder}/schedstat").split()[0])
    except OSError:
        return 0
