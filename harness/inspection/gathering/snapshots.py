"""Ask the agents for their snapshots. This disturbs the tree, so it comes only after the verdict."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial

from ...agent import wire
from ...agent.wire.records import BEGUN, DESCRIBED, FLUSHED
from ...agent.wire.snapshot import Request
from ..journal import Journal
from ..linux import calls, procfs, ptrace
from ..proof import asking, waits
from . import faults
from .own_time import OwnTime

# These are seconds in which a process has slept or has had a processor, so that a busy machine gets the same evidence.
_TO_BEGIN_SECONDS = 0.5
_TO_FINISH_SECONDS = 30.0
_TO_FLUSH_SECONDS = 0.05
_STALLED_SECONDS = 5.0  # for which all of a process sleeps, although it has begun to answer
_MOST_SLOWDOWN = 20  # how many times longer it may take by the clock

_Threads = tuple[procfs.ThreadState, ...]  # of one process


def _sleepers(threads: _Threads) -> list[procfs.ThreadState]:
    """The threads on which the handler can run, best first: one in native code may be the GIL's holder."""
    able = [t for t in threads if not waits.why_not_asleep(t) and t.handles(wire.SLEEPER_SNAPSHOT_SIGNAL)]

    def rank(thread: procfs.ThreadState) -> tuple[bool, int]:
        native = thread.call is not None and thread.call.name == "futex" and not calls.is_lock_wait(thread.call)
        return not (native and thread.tid == thread.pid), ptrace.disturbance(thread)

    return sorted(able, key=rank)


def request(
    journal: Journal,
    threads: Mapping[int, _Threads],
    *,
    proven: bool,
    last: bool,
    gently: bool = False,
    variables: bool = False,
    lock_files: Sequence[tuple[str, int]] = (),
) -> None:
    """Leave a snapshot in the journal for each process that can give one. Without /proc, `threads` has empty values.

    `last` says that the processes will be killed afterwards. If they are asked `gently`, they cannot tell.
    """
    futexes = {t.tid: t.call.args[0] for group in threads.values() for t in group if t.call and t.call.name == "futex"}
    with open(os.path.join(journal.folder, wire.REQUEST), "wb") as file:
        file.write(wire.encode(Request(futexes, last, variables, gently, proven, lock_files)))
    for pid in threads:
        log = journal.of(pid)
        log.snapshot, log.snapshot_failure, log.answering = None, "", 0

    for ask in _ways_to_ask(journal, proven=proven, gently=gently):
        asked = [pid for pid in threads if not journal.of(pid).answering and ask(pid, threads[pid])]
        _wait(journal, asked, BEGUN, _TO_BEGIN_SECONDS)
    begun = [pid for pid in threads if journal.of(pid).answering]
    _wait(journal, begun, DESCRIBED, _TO_FINISH_SECONDS)
    if last:
        _wait(journal, begun, FLUSHED, _TO_FLUSH_SECONDS)


def _ways_to_ask(journal: Journal, *, proven: bool, gently: bool) -> list[Callable[[int, _Threads], bool]]:
    """In the order in which they are tried. Each says whether it has sent the process a signal."""
    if gently:
        return [lambda _, threads: asking.signal_harmlessly(journal, threads)]
    first = partial(_ask_sleepers, which=slice(1), proven=proven)
    others = partial(_ask_sleepers, which=slice(1, 16), proven=proven)
    return [first, others, _ask_main_thread] if proven else [_ask_main_thread, first, others]


def _ask_main_thread(pid: int, threads: _Threads) -> bool:
    if not threads:
        with suppress(OSError):
            os.kill(pid, wire.SNAPSHOT_SIGNAL)
            return True
    elif threads[0].tid == pid and threads[0].handles(wire.SNAPSHOT_SIGNAL):
        ptrace.signal_thread(threads[0], wire.SNAPSHOT_SIGNAL)
        return True
    return False


def _ask_sleepers(_: int, threads: _Threads, *, which: slice, proven: bool) -> bool:
    chosen = _sleepers(threads)[which]
    if not proven:  # it may have woken since, and the handler must not run in the middle of Python code
        chosen = [thread for thread in chosen if _is_unchanged(thread)]
    for thread in chosen:
        ptrace.signal_thread(thread, wire.SLEEPER_SNAPSHOT_SIGNAL)
    return bool(chosen)


def _is_unchanged(thread: procfs.ThreadState) -> bool:
    try:
        return procfs.read_thread(thread.pid, thread.tid) == thread
    except OSError:
        return False


def _wait(journal: Journal, pids: Collection[int], step: int, seconds: float) -> None:
    """Wait for these processes to reach `step`, for as long as any of them makes progress."""
    waiting, clocks = list(pids), {pid: OwnTime(pid) for pid in pids}
    deadline = time.monotonic() + seconds * _MOST_SLOWDOWN
    while waiting and time.monotonic() < deadline:
        time.sleep(0.002)
        journal.catch_up()
        left = [pid for pid in waiting if journal.of(pid).answering < step]
        if len(left) < len(waiting):  # it may have held what the others need
            clocks, deadline = {pid: OwnTime(pid) for pid in left}, time.monotonic() + seconds * _MOST_SLOWDOWN
        if all(clocks[pid].has_passed(seconds, asleep=min(seconds, _STALLED_SECONDS)) for pid in left):
            return
        waiting = left


def bare_stacks(journal: Journal, pid: int) -> str:
    """faulthandler's dump, which needs neither the GIL nor any right to trace."""
    before = len(faults.read(journal.folder, pid))
    text = ""
    with suppress(OSError):
        os.kill(pid, wire.STACKS_SIGNAL)
        for _ in range(50):
            time.sleep(0.01)
            text, earlier = faults.read(journal.folder, pid)[before:], text
            if text and text == earlier:
                break
    return text
