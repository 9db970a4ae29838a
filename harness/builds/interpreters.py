"""Find an interpreter by name, and ask it what it is."""

from __future__ import annotations

import glob
import json
import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..model.errors import BuildError

_PROBE = (
    "import sys; del sys.path[0]; import json; "
    "print(json.dumps([sys.executable, sys.version, sys.prefix, getattr(sys, 'abiflags', ''), sys.path]))"
)


@dataclass(frozen=True)
class Interpreter:
    path: str
    version: str
    prefix: str
    search_path: tuple[str, ...]


def run(*argv: str, **options: Any) -> subprocess.CompletedProcess[str]:
    return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", **options)


def probe(path: str) -> Interpreter:
    try:
        done = run(path, "-E", "-c", _PROBE, timeout=60)
        executable, version, prefix, flags, search_path = json.loads(done.stdout.splitlines()[-1])
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BuildError(f"{path} cannot be run: {error}") from None
    except (ValueError, IndexError, TypeError):
        raise BuildError(f"{path} is not a working Python: {done.stderr.strip()[-500:] or 'it said nothing'}") from None
    free_threaded = "t" if "t" in flags else ""
    return Interpreter(executable, version.split()[0] + free_threaded, prefix, tuple(search_path))


def find(name: str) -> Interpreter:
    """`name` is a path, or such as python3.8, python3.8.18 or python3.14t."""
    if os.sep in name:
        return probe(name)
    wanted = re.sub(r"^\D+", "", name)
    for candidate in _candidates(name, wanted):
        try:
            found = probe(candidate)
        except BuildError:  # a pyenv shim for a version that is not selected
            continue
        if matches(found.version, wanted):
            return found
    request = f"pypy{wanted}" if name.startswith("pypy") else wanted
    command = "pyenv install" if re.match(r"2|3\.[0-7]\b", wanted) else "uv python install"  # uv has none so old
    raise BuildError(f"{name} was not found on PATH, in pyenv or in uv's list. Install it: {command} {request}")


def matches(version: str, wanted: str) -> bool:
    numbers = re.findall(r"\d+", wanted)
    threading_fits = version.endswith("t") == wanted.endswith("t") or len(numbers) < 2
    return re.findall(r"\d+", version)[: len(numbers)] == numbers and threading_fits


def _candidates(name: str, wanted: str) -> Iterator[str]:
    program = re.sub(r"(\d+\.\d+)\.\d+", r"\1", name)
    on_path = (os.path.join(folder, program) for folder in os.get_exec_path())
    yield from (path for path in on_path if os.access(path, os.X_OK))
    pyenv = os.environ.get("PYENV_ROOT") or os.path.expanduser("~/.pyenv")
    installed = glob.glob(os.path.join(glob.escape(pyenv), "versions", "*", "bin", program))
    yield from sorted(installed, key=lambda path: [int(n) for n in re.findall(r"\d+", path)], reverse=True)
    if wanted:
        import uv

        done = run(uv.find_uv_bin(), "python", "list", "--only-installed", "--managed-python", "--output-format=json")
        implementation = "pypy" if name.startswith("pypy") else "cpython"
        entries = json.loads(done.stdout) if done.returncode == 0 else []
        yield from (entry["path"] for entry in entries if entry["implementation"] == implementation)
