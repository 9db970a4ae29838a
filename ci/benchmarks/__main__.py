"""`python -m ci.benchmarks [NAME...]`: measure, print each figure beside its goal, and fail if one is missed."""

from __future__ import annotations

import importlib
import os
import platform
import sys
import tempfile
from pathlib import Path

NAMES = ("proof", "overhead", "scale", "builds", "watching", "reports")


def main(names: list[str]) -> int:
    if unknown := set(names) - set(NAMES):
        print(f"Unknown benchmark {unknown.pop()!r}. Choose from: {', '.join(NAMES)}.", file=sys.stderr)
        return 2
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # every contender gets its bytecode cache
    print(f"{platform.machine()}, {os.cpu_count()} cores, CPython {platform.python_version()}")
    missed = False
    for name in names or NAMES:
        with tempfile.TemporaryDirectory() as folder:
            for figure in importlib.import_module(f"{__package__}.{name}").measure(Path(folder)):
                print(figure, flush=True)
                missed |= not figure.met
    return int(missed)


sys.exit(main(sys.argv[1:]))
