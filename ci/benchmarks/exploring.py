"""Speed and memory of a search, beside frontrun and interleave-test. These need Python 3.12."""

from __future__ import annotations

import itertools
import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

from harness.builds import spec
from harness.builds.build import Builds
from harness.config import Config

from .measuring import HARNESS, Figure, in_turns, run

BUILD = "pip3.12:frontrun==0.7.0 interleave-test==0.1.0"
# Every tool runs the same workers on the same state. frontrun starts the threads itself.
_SHARED = """
def model():
    state = State()
    threads = [threading.Thread(target=worker, args=(state,)) for worker in WORKERS]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert holds(state)

if __name__ == "__main__":
    model()
"""
_PROGRAMS = {
    "counter": """
import contextlib, threading

class State:
    def __init__(self):
        self.total, self.guard = 0, GUARD

def add(state):
    for _ in range(8 if LARGE else 3):
        with state.guard:
            state.total += 1

WORKERS, holds = [add, add], lambda state: state.total == (16 if LARGE else 6)
""",
    "cache": """
import contextlib, threading

class State:
    def __init__(self):
        self.items, self.made, self.guard = {}, [], GUARD

def fetch(state):
    for key in KEYS:
        with state.guard:
            if key not in state.items:
                state.made.append(key)
                state.items[key] = key.upper()

KEYS = "abc" if LARGE else "ab"
WORKERS, holds = [fetch] * (len(KEYS) + 1), lambda state: len(state.made) == len(KEYS)
""",
}
SCENARIO = "from harness import scenario\nimport {0}\n\n@scenario()\ndef model():\n    {0}.model()\n"
# Each prints how many schedules it ran, and whether all were fine.
_PEERS = {
    "interleave-test": """
import sys, interleave_test, {0} as program
budget, seed = map(int, sys.argv[1:])
result = interleave_test.explore(program.model, iterations=budget, seed=seed, raise_on_failure=False)
print(result.schedules_run, result.failure is None)
""",
    "frontrun": """
import sys, frontrun, {0} as it
budget, seed = map(int, sys.argv[1:])
result = frontrun.explore(it.State, it.WORKERS, it.holds, strategy="random", max_attempts=budget, seed=seed)
print(result.num_explored, result.property_holds)
""",
    "frontrun-dpor": """
import sys, frontrun, {0} as it
result = frontrun.explore(it.State, it.WORKERS, it.holds, max_executions=int(sys.argv[1]), preemption_bound=None)
print(result.num_explored, result.property_holds)
""",
}

Contender = Callable[[int, int], tuple[int, bool]]  # from a budget and a seed: the schedules, and "no finding"


def _contenders(folder: Path, name: str, guard: str, *, large: bool = False) -> dict[str, Contender]:
    """A `large` program has too many schedules to be exhausted."""
    module = f"{name}_{guard.partition('.')[0]}{'_large' if large else ''}"
    (folder / f"{module}.py").write_text(_PROGRAMS[name].replace("GUARD", guard).replace("LARGE", str(large)) + _SHARED)
    (folder / f"scenario_{module}.py").write_text(SCENARIO.format(module))
    python = Path(Builds().get(spec.parse(BUILD, Config(str(folder)))).python)

    def ours(*words: str) -> Contender:
        def search(budget: int, seed: int) -> tuple[int, bool]:
            options = "--build", BUILD, "--json", "report.json", "--explore", str(budget), "--seed", str(seed)
            run(*HARNESS, "run", *options, *words, folder=folder, status=int("null" in guard))
            result = json.loads((folder / "report.json").read_bytes())["results"][0]
            return result["exploration"]["schedules"], result["outcome"] == "passed"

        return search

    def peer(tool: str, *launcher: Path) -> Contender:
        script = folder / f"with_{tool}_{module}.py"
        script.write_text(_PEERS[tool].format(module))
        one_core = "taskset", "-c", str(min(os.sched_getaffinity(0)))  # which makes them faster too

        def search(budget: int, seed: int) -> tuple[int, bool]:
            count, fine = run(*one_core, *launcher, script, str(budget), str(seed), folder=folder).split()[-2:]
            return int(count), fine == "True"

        return search

    return {
        "scenario": ours(f"scenario_{module}.py::model"),
        "script": ours(f"{module}.py"),
        "script, -n 2": ours("-n", "2", f"{module}.py"),
        "interleave-test": peer("interleave-test", python),
        "frontrun": peer("frontrun", python.with_name("frontrun"), python),
        "frontrun, DPOR": peer("frontrun-dpor", python.with_name("frontrun"), python),
    }


def _seconds_and_schedules(search: Contender, budget: int, seed: int, *, fine: bool) -> tuple[float, int]:
    started = time.perf_counter()
    count, was_fine = search(budget, seed)
    if was_fine != fine:
        raise RuntimeError(f"a search with seed {seed} came to the wrong result")
    return time.perf_counter() - started, count


def rate(search: Contender, budget: int) -> Callable[[], float]:
    """Without the start-up, which the time to the first bug includes."""

    def measure_once() -> float:
        (short, few), (long, many) = (_seconds_and_schedules(search, n, 0, fine=True) for n in (10, budget))
        return (many - few) / (long - short)

    return measure_once


def _first_bug(search: Contender) -> Callable[[], float]:
    seeds = itertools.count()
    return lambda: _seconds_and_schedules(search, 2000, next(seeds), fine=False)[0]


def _megabytes(folder: Path, schedules: int) -> tuple[float, float]:
    """The most that all its processes hold in the search's second tenth, and in its last."""
    argv = [*HARNESS, "run", "--build", BUILD, "--explore", str(schedules), "scenario_cache_threading_large.py::model"]
    sizes = []
    with subprocess.Popen(argv, cwd=folder, stdout=subprocess.PIPE, text=True) as command:
        tree = psutil.Process(command.pid)
        while command.poll() is None:
            try:
                sizes.append(sum(one.memory_info().rss for one in [tree, *tree.children(recursive=True)]) / 1e6)
            except psutil.Error:  # a worker has just been replaced
                pass
            time.sleep(0.2)
        if f"{schedules:,} schedules" not in command.communicate()[0]:
            raise RuntimeError("the search ended early")
    tenth = len(sizes) // 10
    return max(sizes[tenth : 2 * tenth]), max(sizes[-tenth:])


def measure(folder: Path) -> Iterator[Figure]:
    for name in _PROGRAMS:
        correct = _contenders(folder, name, "threading.Lock()", large=True)
        del correct["frontrun, DPOR"]
        rates = in_turns(5, *map(rate, correct.values(), (2000, 500, 1000, 300, 50)))
        scenario, script, two, *peers = rates
        detail = ", ".join(f"{tool} {one:,.0f}/s" for tool, one in zip(correct, rates, strict=True))
        yield Figure(f"{name}: scenario against the faster peer", scenario / max(peers), "x", at_least=3, detail=detail)
        yield Figure(f"{name}: script against the faster peer", script / max(peers), "x", at_least=1)
        yield Figure(f"{name}: script with -n 2 against one worker", two / script, "x", at_least=1.7)
        racy = _contenders(folder, name, "contextlib.nullcontext()")
        del racy["script, -n 2"], racy["frontrun, DPOR"]
        seconds = dict(zip(racy, in_turns(9, *map(_first_bug, racy.values())), strict=True))
        detail = ", ".join(f"{tool} {one:.2f} s" for tool, one in seconds.items())
        ratio = seconds["script"] / seconds["frontrun"]
        yield Figure(f"{name}: a script's first bug against frontrun's", ratio, "x", at_most=1, detail=detail)
        small = _contenders(folder, name, "threading.Lock()")
        for tool in ("scenario", "frontrun, DPOR"):
            took, count = _seconds_and_schedules(small[tool], 5000, 0, fine=True)
            yield Figure(f"{name}: schedules to exhaust it, {tool}", count, "", detail=f"{took:.2f} s")
    early, late = _megabytes(folder, 100_000)
    detail = f"{early:.0f} MB, then {late:.0f} MB"
    yield Figure("memory at the end of 100,000 schedules against the start", late / early, "x", 1.05, detail=detail)
