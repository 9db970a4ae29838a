"""Tell whether a test has more than one schedule: it starts a thread, a loop or a process, or wakes a thread."""

from __future__ import annotations

import _posixsubprocess
import _thread
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import cache
from time import clock_gettime_ns, process_time_ns
from typing import NamedTuple

from ..watch.other_tools import server_threads

_TASKS = "/proc/self/task"

_STARTERS = {
    *("start_new_thread", "_start_new_thread", "_start_joinable_thread"),
    *("fork_exec", "_fork_exec", "posix_spawn", "posix_spawnp"),
}

_starts = 0


def count() -> None:
    global _starts
    _starts += 1


def _counted(start: Callable[..., object]) -> Callable[..., object]:
    def counted_start(*args: object, **kwargs: object) -> object:
        __tracebackhide__ = True
        count()
        return start(*args, **kwargs)

    return counted_start


@cache
def _listen() -> None:
    """Not with an audit hook: before 3.12, a new thread may raise no event."""
    os.register_at_fork(before=count)
    sys.set_asyncgen_hooks = _counted(sys.set_asyncgen_hooks)  # type: ignore[assignment]  # as every loop does
    for module in (_thread, threading, _posixsubprocess, subprocess, os):
        for name in _STARTERS & vars(module).keys():
            setattr(module, name, _counted(getattr(module, name)))


def _processor_time(tid: int) -> object:
    """A value that equals no other, where the time is not to be had."""
    try:
        # The clock's number is made as pthread_getcpuclockid does, which may crash on a thread that has just ended.
        return clock_gettime_ns(~tid << 3 | 6) if sys.platform == "linux" else object()
    except OSError:
        return object()


class Reading(NamedTuple):
    starts: int  # of threads, loops and processes
    times: dict[int, object]
    tids: frozenset[int]  # of all the threads that there were before the test
    time_of_others: tuple[int, int]  # the least and the most that any other threads may have used

    def shows_no_thread_since(self, earlier: Reading) -> bool:
        return self[:2] == earlier[:2] and self.time_of_others[0] <= earlier.time_of_others[1]


def _time_of_others(known: frozenset[int]) -> tuple[int, int]:
    """The process's time counts a thread that native code has started, even once it has ended."""

    def of_the_known() -> int:
        return sum(time for time in map(_processor_time, known) if isinstance(time, int))

    before, whole, after = of_the_known(), process_time_ns(), of_the_known()
    return whole - after, whole - before


def read(background: Sequence[str], earlier: Reading | None = None, *, native: bool = False) -> Reading:
    """With `native`, it also counts to wake a thread that Python does not know."""
    _listen()
    threads = [one for one in threading.enumerate() if not isinstance(one, threading._DummyThread)]
    threads = [one for one in threads if one is not threading.current_thread()]  # after a fork, its id may be stale
    others = {one.native_id for one in threads if not any(fnmatchcase(one.name, name) for name in background)}
    if native:
        known = {threading.get_native_id(), *(one.native_id for one in threads)}
        others |= set(map(int, os.listdir(_TASKS))) - known
    others -= set(server_threads())
    times = {tid: _processor_time(tid) for tid in others if tid}
    if not os.path.isdir(_TASKS):
        return Reading(_starts, times, frozenset(), (0, 0))
    tids = earlier.tids if earlier else frozenset(map(int, os.listdir(_TASKS)))
    return Reading(_starts, times, tids, _time_of_others(tids))
