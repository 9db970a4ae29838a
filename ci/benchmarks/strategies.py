"""How soon each strategy alone, and the default mix, finds the sample races."""

from __future__ import annotations

import statistics
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import product, repeat
from pathlib import Path

from harness.agent.explorer.strategies.mix import STRATEGIES
from harness.running.runner import Options

from .measuring import Figure
from .races import PROGRAMS, schedules_to_find, search

_SEEDS, _BUDGET = 1, 500
_OF_THREADS = [program for program in PROGRAMS if "import asyncio" not in program.read_text()]


def measure(folder: Path) -> Iterator[Figure]:
    programs, seeds = zip(*product(_OF_THREADS, range(_SEEDS)), strict=True)
    for name in [*(name for name in STRATEGIES if name not in ("held-at-fork", "late")), ""]:
        options = [Options(explore=_BUDGET, seed=seed, strategy=name) for seed in seeds]
        with ThreadPoolExecutor(2) as pool:
            counts = list(map(schedules_to_find, pool.map(search, repeat(folder), programs, options)))
        missed = [program.stem for program, count in zip(programs, counts, strict=True) if count > _BUDGET]
        mean = statistics.geometric_mean(min(count, _BUDGET) for count in counts)
        detail = f"geometric mean {mean:.0f} schedules"
        if missed:
            detail += f"; missed {', '.join(dict.fromkeys(missed))}"
        what = f"{name or 'the mix'}: found in {_BUDGET} schedules, of {len(counts)}"
        yield Figure(what, len(counts) - len(missed), "", detail=detail)
