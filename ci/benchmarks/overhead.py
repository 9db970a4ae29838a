"""What watching costs a program that does not hang."""

from __future__ import annotations

import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import psutil

from .measuring import HARNESS, Figure, in_turns, run

# Each prints the time of its fastest tenth, which is the one that the machine disturbed least.
_TIMED = """\
import queue, threading, time
def work(count):
{body}
def once():
    started = time.perf_counter()
    work(100_000)
    return time.perf_counter() - started
print(min(once() for _ in range(10)))
"""
_WORKLOADS = [
    ("a million Queue put/get pairs", 1.25, "q = queue.Queue()\nfor i in range(count):\n    q.put(i)\n    q.get()"),
    ("CPU-bound code", 1.03, "total = 0\nfor i in range(count * 5):\n    total += abs(i * i) % 7"),
    ("a loop of nothing but `with lock:`", 2, "lock = threading.Lock()\nfor i in range(count):\n    with lock: pass"),
    (
        "a loop of nothing but `acquire` and `release`",
        None,
        "lock = threading.Lock()\nfor i in range(count):\n    lock.acquire()\n    lock.release()",
    ),
]


def _printed(*argv: str, folder: Path) -> float:
    return float(run(*argv, "work.py", folder=folder).splitlines()[0])


def _watcher_share(folder: Path) -> float:
    (folder / "sleeps.py").write_text("import time\nprint(flush=True)\ntime.sleep(7)")
    with subprocess.Popen([*HARNESS, "run", "sleeps.py"], cwd=folder, stdout=subprocess.PIPE) as harness:
        assert harness.stdout is not None
        harness.stdout.readline()
        watcher = psutil.Process(harness.pid)
        both = [watcher, *watcher.children()]  # with its keeper
        before = sum(sum(process.cpu_times()[:2]) for process in both)
        time.sleep(6)
        spent = sum(sum(process.cpu_times()[:2]) for process in both) - before
        harness.communicate()
    return spent / 6 * 100


def measure(folder: Path) -> Iterator[Figure]:
    for what, goal, body in _WORKLOADS:
        (folder / "work.py").write_text(_TIMED.format(body="\n".join(f"    {line}" for line in body.splitlines())))
        contenders = (partial(_printed, *argv, folder=folder) for argv in ([*HARNESS, "run"], [sys.executable]))
        watched, bare = in_turns(7, *contenders, summary=min)
        yield Figure(f"{what}, against bare", watched / bare, "x", goal, detail=f"{watched * 10:.2f} s watched")
    yield Figure("the watcher's share of a core while the target sleeps", _watcher_share(folder), "%", 3)
