"""What `--harness-watch` costs a suite that does not hang, and what the plugin costs while it is unused."""

from __future__ import annotations

import re
import resource
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .measuring import PYTEST, Figure, in_turns, run, timed, unpacked_source

_REAL_SUITE = "cachetools==8.0.5"  # it tests its caches with threads, and needs nothing but pytest
_WATCH = ("--harness-watch",)
_EMPTY_TESTS = "import pytest\n@pytest.mark.parametrize('_', range({count}))\ndef test_nothing(_): pass\n"


def _with_and_without(rounds: int, folder: Path, *words: str, path: str = "") -> list[float]:
    """Both have a deadline, as a suite in CI would. The fastest run is the one that the machine disturbed least."""
    command = partial(timed, *PYTEST, "--timeout=300", *words, folder=folder, env={"PYTHONPATH": path})
    return in_turns(rounds, partial(command, *_WATCH), command, summary=min)


def _real_suite(folder: Path) -> Figure:
    source = unpacked_source(_REAL_SUITE, folder)
    watched, bare = _with_and_without(5, source, path=str(source / "src"))
    return Figure(f"the suite of {_REAL_SUITE}, against bare", watched / bare, "x", 1.05, detail=f"{bare:.2f} s bare")


def _empty_tests(count: int, rounds: int, folder: Path) -> list[float]:
    folder.mkdir()
    (folder / "test_empty.py").write_text(_EMPTY_TESTS.format(count=count))
    return _with_and_without(rounds, folder)


def _instructions(*argv: str, folder: Path) -> float:
    log = folder / "valgrind.log"
    counter = ("valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null")
    run(*counter, f"--log-file={log}", *argv, folder=folder, env={"PYTHONHASHSEED": "0"})
    return float(re.findall(r"I\s+refs:\s+([\d,]+)", log.read_text())[0].replace(",", ""))


def _processor_seconds(*argv: str, folder: Path) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    run(*argv, folder=folder)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def _start_up(folder: Path) -> Figure:
    """Three percent is below the noise of most clocks, so instructions are counted where valgrind is installed."""
    folder.mkdir()
    (folder / "test_one.py").write_text("def test_one(): pass\n")
    commands = PYTEST, (*PYTEST, "-p", "no:harness")
    run(*PYTEST, folder=folder)  # fills the bytecode caches
    if shutil.which("valgrind"):
        unit, costs = "instructions", [_instructions(*argv, folder=folder) for argv in commands]
    else:
        contenders = (partial(_processor_seconds, *argv, folder=folder) for argv in commands)
        unit, costs = "processor time", in_turns(30, *contenders, summary=min)
    return Figure("pytest's start-up with the plugin unused, against none", costs[0] / costs[1], "x", 1.03, detail=unit)


def measure(folder: Path) -> Iterator[Figure]:
    yield _start_up(folder / "unused")
    yield _real_suite(folder)
    few, few_bare = _empty_tests(1_000, 5, folder / "few")
    many, many_bare = _empty_tests(10_000, 3, folder / "many")
    yield Figure("added to each of 1,000 empty tests, start-up included", few - few_bare, "ms", 1)
    yield Figure("added to each of 10,000", (many - many_bare) / 10, "ms", 1, detail=f"{many:.2f} s watched")
    yield Figure("  time against 1,000 watched tests", many / few, "x", 10, detail=f"{many_bare / few_bare:.2f} x bare")
