"""How soon a hang is proven and reported."""

from __future__ import annotations

import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from harness import Outcome
from harness.builds.spec import CURRENT, Spec
from harness.config import Config
from harness.inspection.gathering import gather
from harness.model.targets import Script
from harness.running.runner import Runner

from .measuring import HARNESS, PYTEST, Figure, in_turns, timed

# The pause puts the last wait at any point of the watcher's rhythm.
_FALLS_ASLEEP = """\
import random, threading, time
never = threading.Event()
for _ in range(3):
    threading.Thread(target=never.wait).start()
time.sleep(0.1 + random.random() / 10)
print(time.monotonic(), flush=True)
never.wait()
"""
_BESIDE_A_THREAD = """\
import threading, time
def beat(beats=0):
    while True:
        beats += 1
        time.sleep(0.05)
threading.Thread(target=beat, daemon=True).start()
print(time.monotonic(), flush=True)
threading.Event().wait()
"""
_BESIDE_A_TASK = """\
import asyncio, time
async def keep_alive():
    while True:
        await asyncio.sleep(0.05)
async def main():
    task = asyncio.create_task(keep_alive())
    print(time.monotonic(), flush=True)
    await asyncio.Event().wait()
asyncio.run(main())
"""
_DEADLOCK = """\
import threading

def take(first, second, both_hold_one):
    with first:
        both_hold_one.wait()
        with second:
            pass

def test_deadlock():
    a, b, both_hold_one = threading.Lock(), threading.Lock(), threading.Barrier(2)
    threading.Thread(target=take, args=(a, b, both_hold_one), daemon=True).start()
    take(b, a, both_hold_one)

if __name__ == "__main__":
    test_deadlock()
"""


def _latency(script: Path) -> float:
    proven_at, original = [], gather.of_stuck_tree

    def stamp(*args: Any, **options: Any) -> Any:
        proven_at.append(time.monotonic())
        return original(*args, **options)

    with mock.patch.object(gather, "of_stuck_tree", stamp):
        result = Runner(Config(str(script.parent))).run(Script(str(script)), Spec(CURRENT))
    if result.outcome is not Outcome.HUNG:
        raise RuntimeError(f"expected a proof, got {result}")
    return (proven_at[0] - float(result.stdout.text())) * 1000


def measure(folder: Path) -> Iterator[Figure]:
    for name, source, runs, goal in (
        ("proof after the last thread sleeps (median)", _FALLS_ASLEEP, 31, 50),
        ("  beside a heartbeat that counts", _BESIDE_A_THREAD, 9, 1000),
        ("  beside a keep-alive task", _BESIDE_A_TASK, 9, 1000),
    ):
        (folder / "asleep.py").write_text(source)
        latencies = [_latency(folder / "asleep.py") for _ in range(runs)]
        yield Figure(name, statistics.median(latencies), "ms", goal, detail=f"worst {max(latencies):.0f} ms of {runs}")

    (folder / "test_deadlock.py").write_text(_DEADLOCK)
    ours, theirs = in_turns(
        7,
        lambda: timed(*HARNESS, "run", "test_deadlock.py", folder=folder, status=1),
        lambda: timed(*PYTEST, "-p", "no:harness", "--timeout", "1", "test_deadlock.py", folder=folder, status=1),
    )
    detail = f"{ours:.2f} s against {theirs:.2f} s"
    yield Figure("full report, sooner than `pytest --timeout 1` ends", theirs / ours, "x", at_least=3, detail=detail)

    compare, in_turn = (*HARNESS, "compare"), (*HARNESS, "compare", "-n", "1")
    ours, alone = in_turns(3, lambda: timed(*compare, folder=folder), lambda: timed(*in_turn, folder=folder))
    theirs = timed(*in_turn, "--timeout", "10", folder=folder, status=1, env={"HARNESS_NO_PROC": "1"})
    detail = f"{ours:.1f} s against {theirs:.1f} s"
    yield Figure("`harness compare`, faster than 10 s timeouts in turn", theirs / ours, "x", at_least=10, detail=detail)
    yield Figure("  with -n 1 too", theirs / alone, "x", detail=f"{alone:.1f} s")
