"""What a cached build adds to a run."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from .measuring import HARNESS, Figure, in_turns, run, timed

_BUILD = ("--build", "pip:loguru==0.5.0")


def measure(folder: Path) -> Iterator[Figure]:
    (folder / "second.py").write_text("import time\ntime.sleep(1)")
    cache = {"HARNESS_CACHE_DIR": str(folder / "cache")}
    run(*HARNESS, "run", *_BUILD, "second.py", folder=folder, env=cache)
    offline = {**cache, "UV_OFFLINE": "1", "UV_NO_CACHE": "1"}  # any install would now fail
    cached, plain = in_turns(
        7,
        lambda: timed(*HARNESS, "run", *_BUILD, "second.py", folder=folder, env=offline),
        lambda: timed(*HARNESS, "run", "second.py", folder=folder),
    )
    yield Figure("a one-second run on a cached build, offline, against no build", cached / plain, "x", 1.05)
