"""`python -m ci.benchmarks [NAME...]`: measure, print each figure beside its goal, and fail if one is missed.

`--cases FOLDER` gives `releases` or `thread_safety` other races than the project's own.
"""

from __future__ import annotations

import argparse
import importlib
import os
import platform
import sys
import tempfile
from pathlib import Path

_OF_SEARCHES = ("exploring", "event_loops", "strategies", "races", "releases", "thread_safety", "native", "processes")
NAMES = ("proof", "overhead", "recording", "scale", "builds", "watching", "reports", "polls", *_OF_SEARCHES)


def _cases(word: str) -> Path:
    if not Path(word).is_dir():
        raise argparse.ArgumentTypeError(f"{word} is no folder. The benchmark's own file says what it must hold.")
    return Path(word).resolve()


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m ci.benchmarks")
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--cases", type=_cases, metavar="FOLDER")
    options = parser.parse_args(words)
    names = options.names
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
            arguments = [Path(folder), options.cases] if name in ("releases", "thread_safety") else [Path(folder)]
            for figure in benchmark.measure(*arguments):
                print(figure, flush=True)
                missed |= not figure.met
            os.chdir(os.sep)
    return int(missed)


sys.exit(main(sys.argv[1:]))
