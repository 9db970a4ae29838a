"""Who could end a wait, and which threads nobody can wake any more."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ..linux.descriptors import File
from ..linux.procfs import ThreadState


@dataclass(frozen=True, slots=True)
class Wakers:
    """All who could end one wait. With no field set, it is nobody."""

    processes: frozenset[int] = frozenset()  # any of their threads, or their end
    outside: str = ""  # somebody outside the tree, the clock or the thread itself: how, as the rest of a sentence
    assumptions: frozenset[str] = frozenset()  # what must be so for these to be all, as sentences for the result


def in_processes(pids: Iterable[int]) -> Wakers:
    return Wakers(frozenset(pids))


def through(files: Iterable[File]) -> Wakers:
    return in_processes(file.pid for file in files)


def any_of(alternatives: Iterable[Wakers]) -> Wakers:
    """For a wait that ends when the first of several things happens."""
    every = list(alternatives)
    outside = next((one.outside for one in every if one.outside), "")
    assumptions = frozenset[str]().union(*(one.assumptions for one in every))
    return Wakers(frozenset().union(*(one.processes for one in every)), outside, assumptions)


def may_run(waits: Mapping[ThreadState, Wakers], ending: Iterable[int] = ()) -> list[ThreadState]:
    """The threads that somebody outside can wake, then those that they could wake, and so on. The rest never run again.

    Such a thread is taken to end every wait that its process can. `ending` are processes that may end by themselves.
    """
    waiting: dict[int, list[ThreadState]] = defaultdict(list)
    for thread, wakers in waits.items():
        for pid in wakers.processes:
            waiting[pid].append(thread)
    found = {thread: None for thread, wakers in waits.items() if wakers.outside}
    queue = [*ending, *(thread.pid for thread in found)]
    for pid in queue:
        woken = waiting.pop(pid, [])
        found.update(dict.fromkeys(woken))
        queue += [thread.pid for thread in woken]
    return list(found)
