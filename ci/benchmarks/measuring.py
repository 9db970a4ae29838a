"""Time commands, and state a figure against its goal."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
HARNESS = (sys.executable, "-m", "harness")
PYTEST = (sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider")


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None
    detail: str = ""

    @property
    def met(self) -> bool:
        return (self.at_most is None or self.value <= self.at_most) and (self.at_least or 0) <= max(self.value, 0)

    def __str__(self) -> str:
        goal = f"goal >= {self.at_least:g}" if self.at_least else ""
        if self.at_most is not None:
            goal = f"goal <= {self.at_most:g}"
        mark = ("ok" if self.met else "MISSED") if goal else ""
        return f"{mark:7}{self.what:62}{self.value:9.2f} {self.unit:4} {goal:13} {self.detail}".rstrip()


def run(*argv: str | Path, folder: Path, status: int | None = 0, env: Mapping[str, str] | None = None) -> str:
    """The command's output. A measurement of a command that went wrong would mean nothing, so that raises."""
    done = subprocess.run(
        argv,
        cwd=folder,
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        start_new_session=True,
        timeout=900,
    )
    if status not in (None, done.returncode):
        raise RuntimeError(f"{argv} gave status {done.returncode}, not {status}:\n{done.stdout}{done.stderr}")
    return done.stdout


def environment_with(folder: Path, *requirements: str, harness: Path = REPOSITORY) -> Path:
    """Its interpreter. The harness is installed as editable, so that it starts as a checkout does."""
    python, uv = folder / "bin" / "python", (sys.executable, "-m", "uv")
    run(*uv, "venv", "--python", sys.executable, folder, folder=folder.parent)
    run(*uv, "pip", "install", "--compile-bytecode", "--python", python, "-e", harness, *requirements, folder=folder)
    return python


def unpacked_source(release: str, folder: Path) -> Path:
    name = release.partition("==")[0]
    run(sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", name, release, folder=folder)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        archive.extractall(folder / "source", filter="data")
    (source,) = (folder / "source").iterdir()
    return source


def timed(*argv: str | Path, folder: Path, status: int = 0, env: Mapping[str, str] | None = None) -> float:
    started = time.perf_counter()
    run(*argv, folder=folder, status=status, env=env)
    return time.perf_counter() - started


def in_turns(
    rounds: int, *contenders: Callable[[], float], summary: Callable[[list[float]], float] = statistics.median
) -> list[float]:
    """Each contender's summary. They take turns, so that a noisy minute hits all alike; the first round warms up."""
    results = [[contender() for contender in contenders] for _ in range(rounds + 1)][1:]
    return [summary(list(column)) for column in zip(*results, strict=True)]
