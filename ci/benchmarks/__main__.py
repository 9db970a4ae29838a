"""`python -m ci.benchmarks [NAME...]`: measure, print each figure beside its goal, and fail if one is missed."""

from __future__ import annotations

import importlib
import os
import platform
import sys
import tempfile
from pathlib import Path

_OF_SEARCHES = ("exploring", "event_loops", "strategies", "races")
NAMES = ("proof", "overhead", "scale", "builds", "watching", "reports", *_OF_SEARCHES)


def main(names: list[str]) -> int:
    if unknown := set(names) - set(NAMES):
        print(f"Unknown benchmark {unknown.pop()!r}. Choose from: {', '.join(NAMES)}.", file=sys.stderr)
        return 2
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # every contender gets its bytecode cache
    print(f"{platform.machine()}, {os.cpu_count()} cores, CPython {platform.python_version()}")
    missed = False
    for name in names or NAMES:
        benchmark = importlib.import_module(f"{__package__}.{name}")
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)  # a search saves its findings where it is
            for figure in benchmark.measure(Path(folder)):
                print(figure, flush=True)
                missed |= not figure.met
            os.chdir(os.sep)
    return int(missed)


sys.exit(main(sys.argv[1:]))
