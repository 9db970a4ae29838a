"""Large programs: the time, memory and length of a report, and what a look costs a healthy one."""

from __future__ import annotations

import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from .measuring import HARNESS, Figure

_TREE = """\
import os, sys, threading
def stuck():
    never = threading.Event()
    for _ in range(19):
        threading.Thread(target=never.wait).start()
    never.wait()
for _ in range(int(sys.argv[1]) - 1):
    if os.fork() == 0:
        stuck()
stuck()
"""
_TASKS = """\
import asyncio, sys
async def handle(lock, done):
    async with lock:
        await done.wait()
async def main():
    lock, done = asyncio.Lock(), asyncio.Event()
    await asyncio.gather(*(handle(lock, done) for _ in range(int(sys.argv[1]))))
asyncio.run(main())
"""
_LARGE_HEAP = """\
import gc, resource, threading, time
gc.disable()
rows = [[number, None] for number in range(8_000_000)]
gc.enable()
def beat():
    before, longest, end = resource.getrusage(0).ru_maxrss, 0.0, time.monotonic() + 10
    while (began := time.monotonic()) < end:
        time.sleep(0.01)
        longest = max(longest, time.monotonic() - began - 0.01)
    print(longest, (resource.getrusage(0).ru_maxrss - before) / 1000)
thread = threading.Thread(target=beat)
thread.start()
thread.join()
"""


def _run(size: int, folder: Path) -> tuple[float, float, int]:
    """Seconds from launch to the report, the harness's own peak memory in MB, and the report's lines."""
    started, peak = time.perf_counter(), 0
    with open(folder / "report.txt", "w") as report:
        argv = [*HARNESS, "run", "--json", "tree.json", "tree.py", str(size)]
        with subprocess.Popen(argv, cwd=folder, stdout=report) as harness:
            watched = psutil.Process(harness.pid)
            while harness.poll() is None:
                peak = max(peak, watched.memory_info().rss)
                time.sleep(0.01)
    seconds, lines = time.perf_counter() - started, (folder / "report.txt").read_text().splitlines()
    if not lines[0].startswith("HUNG"):
        raise RuntimeError("\n".join(lines))
    return seconds, peak / 1e6, len(lines)


def measure(folder: Path) -> Iterator[Figure]:
    (folder / "tree.py").write_text(_TREE)
    small = min(_run(5, folder) for _ in range(3))
    seconds, megabytes, lines = sorted(_run(50, folder) for _ in range(3))[1]
    yield Figure("50 processes with 1,000 threads: launch to report", seconds, "s", 5)
    yield Figure("  the harness's peak memory", megabytes, "MB", 100)
    yield Figure("  lines in the report", lines, "", 100)
    yield Figure("  time against a tenth of that tree", seconds / small[0], "x", 10)
    (folder / "tree.py").write_text(_TASKS)
    seconds, megabytes, lines = sorted(_run(10_000, folder) for _ in range(3))[1]
    yield Figure("10,000 tasks: launch to report", seconds, "s", 5)
    yield Figure("  the harness's peak memory", megabytes, "MB", 100)
    yield Figure("  lines in the report", lines, "", 100)
    (folder / "heap.py").write_text(_LARGE_HEAP)
    done = subprocess.run([*HARNESS, "run", "heap.py"], cwd=folder, capture_output=True, text=True, check=True)
    pause, growth = map(float, done.stdout.split()[:2])
    yield Figure("a healthy program with 8 million objects: its longest pause", pause, "s", 0.1)
    yield Figure("  the growth of its memory", growth, "MB", 10)
