"""Who could end a wait, and which threads nobody can wake any more."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ..linux.procfs import ThreadState


@dataclass(frozen=True, slots=True)
class Wakers:
    """All who could end one wait. With no field set, it is nobody."""

    threads: frozenset[int] = frozenset()
    processes: frozenset[int] = frozenset()  # any thread of these, or the end of one
    anybody: bool = False  # in the tree
    outside: str = ""  # somebody outside the tree, the clock or the thread itself: how, as the rest of a sentence


def in_processes(pids: Iterable[int]) -> Wakers:
    return Wakers(processes=frozenset(pids))


def any_of(alternatives: Iterable[Wakers]) -> Wakers:
    """For a wait that ends when the first of several things happens."""
    every = list(alternatives)
    return Wakers(
        frozenset().union(*(one.threads for one in every)),
        frozenset().union(*(one.processes for one in every)),
        any(one.anybody for one in every),
        next((one.outside for one in every if one.outside), ""),
    )


def may_run(waits: Mapping[ThreadState, Wakers], ending: Iterable[int] = ()) -> list[ThreadState]:
    """The threads that somebody outside can wake, then those that they could wake, and so on. The rest never run again.

    `ending` are processes that may end by themselves.
    """
    waiting: dict[tuple[str, int], list[ThreadState]] = defaultdict(list)
    for thread, wakers in waits.items():
        keys = [("thread", tid) for tid in wakers.threads] + [("process", pid) for pid in wakers.processes]
        for key in keys + [("anybody", 0)] * wakers.anybody:
            waiting[key].append(thread)
    found = {thread: None for thread, wakers in waits.items() if wakers.outside}
    for pid in ending:
        found.update(dict.fromkeys(waiting.pop(("process", pid), []) + waiting.pop(("anybody", 0), [])))
    queue = list(found)
    for thread in queue:
        for key in (("thread", thread.tid), ("process", thread.pid), ("anybody", 0)):
            woken = [other for other in waiting.pop(key, ()) if other not in found]
            found.update(dict.fromkeys(woken))
            queue += woken
    return queue
