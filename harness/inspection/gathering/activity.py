"""Tell what the threads of an unproven tree are doing: idle, polling or spinning."""

from __future__ import annotations

import time
from collections import defaultdict
from dataclasses import replace

from ...model.evidence import Activity
from ..linux import procfs
from ..proof.prover import Tree

_LOOKS, _PAUSE_SECONDS = 6, 0.02


def observe(tree: Tree) -> tuple[procfs.Sample, dict[int, Activity]]:
    """A sample that shows each thread in a wait if it was ever seen in one, and each thread's activity."""
    seen: dict[int, list[procfs.ThreadState]] = defaultdict(list)
    spent: dict[int, list[int]] = defaultdict(list)
    started = time.monotonic()
    for look in range(_LOOKS):
        time.sleep(_PAUSE_SECONDS if look else 0)
        sample = procfs.sample(tree.roots(), tree.outside, forgiving=True)
        for thread in sample.threads():
            seen[thread.tid].append(thread)
            if look in (0, _LOOKS - 1):
                spent[thread.tid].append(int(procfs.text(thread, "schedstat").partition(" ")[0] or 0))  # nanoseconds
    window = (time.monotonic() - started) * 1e9

    def classify(tid: int) -> Activity:
        first, last = seen[tid][0], seen[tid][-1]
        if len(seen[tid]) == _LOOKS and first == last and first.state != "R":
            return Activity.IDLE
        busy = spent[tid][-1] - spent[tid][0] > 0.15 * window or all(thread.state == "R" for thread in seen[tid])
        return Activity.SPINNING if busy else Activity.POLLING

    def waiting(thread: procfs.ThreadState) -> procfs.ThreadState:
        return next((earlier for earlier in reversed(seen[thread.tid]) if earlier.call), thread)

    processes = {pid: tuple(map(waiting, threads)) for pid, threads in sample.processes.items()}
    return replace(sample, processes=processes), {thread.tid: classify(thread.tid) for thread in sample.threads()}
