"""Races between processes: whether each is found, replayed and cleared, and what a schedule costs."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from .measuring import HARNESS, REPOSITORY, Figure, in_turns, run, timed

_RACES = sorted((REPOSITORY / "tests" / "programs" / "process_races").glob("*.py"))
_TO_FIND, _TO_CLEAR, _REPLAYS, _SEEDS = 500, 100, 20, 3
_FEW, _MANY = 10, 60  # schedules; the difference leaves the start-up out
_TWO_WORKERS = """
import multiprocessing, os, sys, tempfile

def add(path, lock):
    for _ in range(2):
        with lock, open(path, "a") as file:
            file.write("x")

if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        path, lock = f"{folder}/marks", context.Lock()
        workers = [context.Process(target=add, args=(path, lock)) for _ in range(2)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        assert os.path.getsize(path) == 4
"""


def _results(*words: str | Path, folder: Path) -> list[dict[str, Any]]:
    run(*HARNESS, words[0], "--json", "report.json", *words[1:], folder=folder, status=None)
    return json.loads((folder / "report.json").read_bytes())["results"]  # type: ignore[no-any-return]


def _reliability(folder: Path) -> Iterator[Figure]:
    counts, repeats, clean = [], 0, 0
    for program in _RACES:
        (expected,) = re.findall(r"# expect: (\w+)", program.read_text())
        for seed in range(_SEEDS):
            (found,) = _results("run", "--explore", str(_TO_FIND), "--seed", str(seed), program, folder=folder)
            counts.append(found["exploration"]["schedules"] if found["outcome"] == expected else _TO_FIND + 1)
        if found["outcome"] == expected:
            again = _results("replay", "--runs", str(_REPLAYS), found["exploration"]["replay"], folder=folder)
            repeats += sum(one["outcome"] == expected for one in again)
        clean += _results("run", "--explore", str(_TO_CLEAR), program, "fixed", folder=folder)[0]["outcome"] == "passed"
    yield Figure(f"the most schedules for any of {len(_RACES)} races", max(counts), "", at_most=_TO_FIND)
    yield Figure("replays that repeat their finding", repeats, "", at_least=_REPLAYS * len(_RACES))
    yield Figure("fixes that stay clean", clean, "", at_least=len(_RACES))


def _cost(method: str, folder: Path, goal: float | None) -> Figure:
    (folder / "workers.py").write_text(_TWO_WORKERS)

    def search(count: int) -> float:
        (result,) = _results("run", "--explore", str(count), "workers.py", method, folder=folder)
        if (result["outcome"], result["exploration"]["schedules"]) != ("passed", count):
            raise RuntimeError(f"The search did not run {count} schedules: {result['exploration']['summary']}")
        return float(result["seconds"])

    python = partial(timed, sys.executable, folder=folder)
    contenders = partial(search, _FEW), partial(search, _MANY), partial(python, "workers.py", method)
    few, many, plain, start = in_turns(3, *contenders, partial(python, "-c", "pass"))
    schedule = (many - few) / (_MANY - _FEW)
    detail = f"{schedule * 1000:.0f} ms against {(plain - start) * 1000:.0f} ms"
    what = f"a schedule of two workers by {method}, against a plain run"
    return Figure(what, schedule / (plain - start), "x", at_most=goal, detail=detail)


def measure(folder: Path) -> Iterator[Figure]:
    yield _cost("fork", folder, goal=3)
    yield _cost("spawn", folder, goal=None)
    yield from _reliability(folder)
