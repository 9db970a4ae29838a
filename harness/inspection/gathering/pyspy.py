"""Python's stacks from outside, through py-spy: for interpreters without an agent, and for a stuck GIL."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sysconfig
import threading
from typing import Any

from . import frames
from .records import PythonThread

_SECONDS = 20
_one_at_a_time = threading.Lock()  # before 3.12, a second thread can find sysconfig's variables half loaded


def executable() -> str | None:
    with _one_at_a_time:
        folders = [sysconfig.get_path("scripts"), sysconfig.get_path("scripts", f"{os.name}_user")]
    return shutil.which("py-spy", path=os.pathsep.join(filter(None, [*folders, os.environ.get("PATH")])))


def dump(pid: int, *, variables: bool = False) -> list[PythonThread] | str:
    """The threads, or why py-spy could not read them. The process is not stopped."""
    program = executable()
    if program is None:
        return "py-spy is not installed"
    argv = [program, "dump", "--json", "--full-filenames", "--nonblocking", "--pid", str(pid)]
    if variables:
        argv.append("--locals")
    try:
        done = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=_SECONDS
        )
        threads = json.loads(done.stdout)
    except subprocess.TimeoutExpired:
        return f"py-spy did not answer in {_SECONDS} s"
    except ValueError:
        if variables:  # one that it cannot read must not cost the stacks
            return dump(pid)
        return f"py-spy: {(done.stderr.strip().splitlines() or ['no output'])[0]}"
    return list(map(_thread, threads))


def _thread(dumped: dict[str, Any]) -> PythonThread:
    python, values = [], []
    for frame in dumped["frames"]:
        function = frame["name"].rpartition(".")[2]  # on newer Pythons it comes with its class
        python.append((frame["filename"], frame["line"], function))
        values.append([(one["name"], (one["repr"] or "?")[:200]) for one in (frame["locals"] or ())[:40]])
    ident, tid, name = dumped["thread_id"], dumped["os_thread_id"] or 0, dumped["thread_name"] or ""
    return PythonThread(ident, tid, name, frames.with_variables(python, values if any(values) else ()))
