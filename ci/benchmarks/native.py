"""`--native --explore` on small races in C++ and Rust: how soon, how surely and how fast, beside plain repetition."""

from __future__ import annotations

import json
import resource
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .measuring import HARNESS, REPOSITORY, Figure, run

_SOURCES = REPOSITORY / "tests" / "programs" / "native_search"
_COMPILERS = {
    "races.cpp": ("g++", "-std=c++17", "-g", "-O1", "-shared", "-fPIC", "-pthread", "-fopenmp"),
    "races.rs": ("rustc", "-g", "-Copt-level=1", "--crate-type=cdylib"),
}
_RACES = {"races.cpp": ("check_then_act", "lost_update", "lock_order", "in_openmp"), "races.rs": ("overdraft",)}
_BUDGET, _REPLAYS = 500, 20
_GOAL = 10  # times the failures of plain repetition


def _processor_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def _result(folder: Path, command: str, *words: str | Path) -> Any:
    run(*HARNESS, command, "--json=report.json", *words, folder=folder, status=None)
    return json.loads((folder / "report.json").read_bytes())["results"][0]


def _plain_failures(call: tuple[str | Path, ...], seconds: float) -> int:
    """In so much processor time."""
    failures, until = 0, _processor_seconds() + seconds
    while _processor_seconds() < until:
        try:
            failures += subprocess.run([sys.executable, "-S", *call], capture_output=True, timeout=2).returncode != 0
        except subprocess.TimeoutExpired:
            failures += 1
    return failures


def _race(folder: Path, library: Path, name: str) -> Iterator[Figure]:
    call, search = (_SOURCES / "call.py", library, name), ("--native", f"--explore={_BUDGET}")
    began = _processor_seconds()
    fixed = _result(folder, "run", *search, *call, "fixed")
    rate = _BUDGET / (_processor_seconds() - began) if fixed["outcome"] == "passed" else 0
    by_the_wall = f"{_BUDGET / fixed['seconds']:.0f} a second by the wall"
    yield Figure(f"{name}: clean schedules of its fix a CPU-second", rate, "", at_least=100, detail=by_the_wall)
    began = _processor_seconds()
    found = _result(folder, "run", *search, *call)
    if found["outcome"] in ("passed", "error"):
        yield Figure(f"{name}: findings in {_BUDGET} schedules", 0, "", at_least=1)
        return
    seconds, path = _processor_seconds() - began, found["exploration"]["replay"]
    yield Figure(f"{name}: schedules to the finding", found["exploration"]["schedules"], "", at_most=_BUDGET - 1)
    repeated = sum(_result(folder, "replay", path)["outcome"] == found["outcome"] for _ in range(_REPLAYS))
    yield Figure(f"{name}: replays that repeat it", repeated, "", at_least=_REPLAYS)
    failures = _plain_failures(call, 2 * _GOAL * seconds)
    detail = f"one in {seconds:.1f} s, with its replay; plain runs: {failures} in {2 * _GOAL * seconds:.0f} s"
    ratio = 2 * _GOAL / max(failures, 1)
    yield Figure(f"{name}: failures a CPU-second, at least", ratio, "x", at_least=_GOAL, detail=detail)


def measure(folder: Path) -> Iterator[Figure]:
    run(*HARNESS, "run", "--native", "--", "true", folder=folder)  # It compiles the preloaded library.
    for source, names in _RACES.items():
        library = folder / f"lib{source}.so"
        run(*_COMPILERS[source], _SOURCES / source, "-o", library, folder=folder)
        for name in names:
            yield from _race(folder, library, name)
