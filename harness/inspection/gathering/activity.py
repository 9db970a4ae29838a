"""Tell what the threads of an unproven tree are doing: idle, polling or spinning."""

from __future__ import annotations

import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

from ...model.evidence import Activity
from ..linux import procfs
from ..proof.prover import Tree

_LOOKS, _PAUSE_SECONDS = 6, 0.02
_BUSY_NANOSECONDS = 15_000_000  # a thread that computes for this long without a sleep is spinning
_LONGEST_SECONDS = 3.0


def observe(tree: Tree) -> tuple[procfs.Sample, dict[int, Activity]]:
    """A sample that shows each thread in a wait if it was ever seen in one, and each thread's activity."""
    started = time.monotonic()
    sample, seen, spent_before = _look_repeatedly(tree)
    _watch_the_starved([seen[thread.tid] for thread in sample.threads()], spent_before)
    window = (time.monotonic() - started) * 1e9

    def classify(thread: procfs.ThreadState) -> Activity:
        looks = seen[thread.tid]
        if len(looks) == _LOOKS and looks[0] == looks[-1] and looks[0].state != "R":
            return Activity.IDLE
        spent = procfs.processor_time(thread) - spent_before[thread.tid]
        busy = spent > 0.15 * window or _was_never_asleep(looks)
        return Activity.SPINNING if busy else Activity.POLLING

    def waiting(thread: procfs.ThreadState) -> procfs.ThreadState:
        return next((earlier for earlier in reversed(seen[thread.tid]) if earlier.call), thread)

    processes = {pid: tuple(map(waiting, threads)) for pid, threads in sample.processes.items()}
    return replace(sample, processes=processes), {thread.tid: classify(thread) for thread in sample.threads()}


def _look_repeatedly(tree: Tree) -> tuple[procfs.Sample, dict[int, list[procfs.ThreadState]], dict[int, int]]:
    """The last sample, and for each thread its states and the processor time that it had when it was first seen."""
    seen: dict[int, list[procfs.ThreadState]] = defaultdict(list)
    spent_before: dict[int, int] = {}
    for look in range(_LOOKS):
        time.sleep(_PAUSE_SECONDS if look else 0)
        sample = procfs.sample(tree.roots(), tree.outside, forgiving=True)
        for thread in sample.threads():
            seen[thread.tid].append(thread)
            if thread.tid not in spent_before:
                spent_before[thread.tid] = procfs.processor_time(thread)
    return sample, seen, spent_before


def _was_never_asleep(looks: list[procfs.ThreadState]) -> bool:
    return all(look.state == "R" for look in looks)


def _watch_the_starved(threads: list[list[procfs.ThreadState]], spent_before: dict[int, int]) -> None:
    """On a busy machine a thread can be ready to run at every look, and yet do next to nothing. Add looks at those."""
    deadline = time.monotonic() + _LONGEST_SECONDS
    while time.monotonic() < deadline:
        ready = filter(_was_never_asleep, threads)
        threads = [
            one for one in ready if 0 < procfs.processor_time(one[0]) < spent_before[one[0].tid] + _BUSY_NANOSECONDS
        ]
        if not threads:
            return
        time.sleep(_PAUSE_SECONDS / 4)
        for looks in threads:
            with suppress(OSError):
                looks.append(procfs.read_thread(looks[0].pid, looks[0].tid, forgiving=True))
