"""How much sooner races are found, and their fixes cleared, than by the last release.

`--cases FOLDER` names other races than the project's own. Its `cases.toml` has a table for each script `NAME.py`, with
the `buggy` and the `fixed` build, and the `outcome`s that count as finding it. One with `explore = false` is left out.
"""

from __future__ import annotations

import json
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness.config import read_toml

from .measuring import HARNESS, REPOSITORY, Figure, environment_with, in_turns, run, timed
from .races import PROGRAMS

_RELEASE = "0baeb4e"
_TO_FIND, _TO_CLEAR = 5000, 200  # schedules
_SEEDS_TO_FIND, _SEEDS_TO_CLEAR = 5, 2
_LONG = 30.0  # seconds; a search that takes longer is not repeated
_TESTS = 21
_MARKED_TESTS = f"""
import threading, pytest

@pytest.mark.explore(1)
@pytest.mark.parametrize("_", range({_TESTS}))
def test_one(_):
    thread = threading.Thread()
    thread.start()
    thread.join()
"""


@dataclass(frozen=True)
class Task:
    what: str
    words: tuple[str, ...]
    outcomes: tuple[str, ...]
    seeds: int


def _tasks_of(name: str, buggy: tuple[str, ...], fixed: tuple[str, ...], outcomes: tuple[str, ...]) -> list[Task]:
    return [
        Task(f"{name}: found", ("--explore", str(_TO_FIND), *buggy), outcomes, _SEEDS_TO_FIND),
        Task(f"{name}: cleared", ("--explore", str(_TO_CLEAR), *fixed), ("passed",), _SEEDS_TO_CLEAR),
    ]


def _tasks(cases: Path | None) -> Iterator[Task]:
    if cases is None:
        for program in [program for program in PROGRAMS if "FIXED" in program.read_text()]:
            yield from _tasks_of(program.stem, (str(program),), (str(program), "fixed"), ("failed", "hung"))
        return
    for name, case in read_toml(str(cases / "cases.toml")).items():
        if case.get("explore", True):
            buggy, fixed = (("--build", case[side], str(cases / f"{name}.py")) for side in ("buggy", "fixed"))
            yield from _tasks_of(name, buggy, fixed, tuple(case["outcome"]))


def _install_the_release(folder: Path) -> tuple[str, ...]:
    (source := folder / "release").mkdir()
    run("git", "-C", REPOSITORY, "archive", "--output", folder / "release.tar", _RELEASE, folder=folder)
    run("tar", "-xf", folder / "release.tar", folder=source)
    return str(environment_with(folder / "environment", harness=source)), "-m", "harness"


def _start_of_a_test(release: str, folder: Path) -> Figure:
    """What one more test with a search of one schedule adds to a pytest run."""
    (folder / "test_marked.py").write_text(_MARKED_TESTS)

    def for_one_more(python: str | Path) -> float:
        pytest = partial(timed, python, "-m", "pytest", "-q", "-p", "no:cacheprovider", folder=folder)
        return (pytest("test_marked.py") - pytest("test_marked.py::test_one[0]")) / (_TESTS - 1)

    python = environment_with(folder / "checkout")  # with the same plugins as the release
    before, now = in_turns(3, partial(for_one_more, release), partial(for_one_more, python))
    detail = f"{now * 1000:.0f} ms against {before * 1000:.0f} ms"
    return Figure("the start of an explored test", before / now, "x", at_least=10, detail=detail)


def _seconds(harness: tuple[str, ...], task: Task, seed: int, folder: Path) -> float:
    started = time.perf_counter()
    run(*harness, "run", "--json", "report.json", "--seed", str(seed), *task.words, folder=folder, status=None)
    seconds = time.perf_counter() - started
    outcome = json.loads((folder / "report.json").read_bytes())["results"][0]["outcome"]
    if outcome not in task.outcomes:
        raise RuntimeError(f"{harness[0]} gave `{outcome}` for {task.what} with seed {seed}")
    return seconds


def _in_turns(contenders: list[tuple[str, ...]], task: Task, folder: Path) -> list[float]:
    """Each one's geometric mean over the seeds. A search of one schedule first makes the build and fills the caches."""
    times: list[list[float]] = [[] for _ in contenders]
    for harness in contenders:
        run(*harness, "run", "--explore", "1", *task.words[2:], folder=folder, status=None)
    for seed in range(task.seeds):
        for harness, own in zip(contenders, times, strict=True):
            if max(own, default=0) < _LONG:
                own.append(_seconds(harness, task, seed, folder))
    return list(map(statistics.geometric_mean, times))


def measure(folder: Path, cases: Path | None) -> Iterator[Figure]:
    release, ratios = _install_the_release(folder), []
    yield _start_of_a_test(release[0], folder)
    for task in _tasks(cases):
        before, now = _in_turns([release, HARNESS], task, folder)
        ratios.append(before / now)
        yield Figure(task.what, before / now, "x", at_least=1, detail=f"{now:.2f} s against {before:.2f} s")
    yield Figure(f"faster than {_RELEASE}, geometric mean", statistics.geometric_mean(ratios), "x", at_least=3)
