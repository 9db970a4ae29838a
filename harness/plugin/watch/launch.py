"""Start the watcher, and put the agent into this process and its future children."""

from __future__ import annotations

import fcntl
import json
import os
import stat
import struct
import subprocess
import sys
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from types import ModuleType

import pytest

from ...agent import wire
from ...agent.cpython import native
from ...agent.wire import BOOT_FOLDER
from ...watcher.messages import SUCCESSOR_VARIABLE, Channel, Setup

_HOME = os.path.dirname(os.path.dirname(os.path.dirname(BOOT_FOLDER)))
# This very harness comes first, and pytest's path last: a project's own modules must not shadow the standard ones.
_PROGRAM = (
    "import sys; sys.path.insert(0, sys.argv[2]); import harness; sys.path[:] = sys.path[1:] + sys.argv[2:]; "
    "from harness.watcher.loop import main; main()"
)
# The shell ends at once, so the watcher is no child of pytest's: tests wait for any child, or count them.
# A subshell stays behind. If the watcher dies, it becomes a second one, which only keeps the deadlines.
_DETACH = f"""(trap '' TERM; "$@" & echo $!; wait $! 2>/dev/null && exit; export {SUCCESSOR_VARIABLE}=1; exec "$@") &"""
_F_SETSIG, _F_SETOWN_EX, _F_OWNER_TID = 10, 15, 0
_NOT_FOR_THE_WATCHER = ("COV_CORE_", "COVERAGE_", "PYTEST_", wire.FOLDER_VARIABLE)


def start_watcher(folder: str, tree_id: int, channel: Channel | None, controller: str) -> tuple[int, int]:
    """Its pid, and a descriptor that reaches its end of file when it and its successor are gone."""
    inherited = _open_pipes()
    lifeline, its_end = os.pipe()
    stdout = os.dup(1)
    setup = Setup(os.getpid(), folder, tree_id, inherited, stdout, channel, controller)
    path = [os.path.abspath(entry) for entry in sys.path if os.path.abspath(entry) != BOOT_FOLDER]
    try:
        subprocess.run(
            ["/bin/sh", "-c", _DETACH, "sh", sys.executable, "-I", "-c", _PROGRAM, json.dumps(setup), _HOME, *path],
            stdin=subprocess.DEVNULL,
            stdout=its_end,
            pass_fds=[stdout, *([channel.outgoing] if channel else [])],
            env=_watchers_variables(),
            start_new_session=True,
            check=True,
        )
    finally:
        os.close(its_end)
        os.close(stdout)
    pid = int(os.read(lifeline, 32).split()[0])
    os.set_blocking(lifeline, False)
    return pid, wire.out_of_the_way(lifeline)


def _watchers_variables() -> dict[str, str]:
    """A preloaded sanitizer is meant for the tests, and ThreadSanitizer crashes some shells."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_FOR_THE_WATCHER)}
    if native.sanitizer_variable():
        variables.pop("LD_PRELOAD", None)
    return variables


def signal_on_loss(lifeline: int, *, wanted: bool) -> None:
    """Have the kernel interrupt the main thread when the lifeline reaches its end."""
    if sys.platform == "linux":
        with suppress(OSError):  # a test has closed it
            fcntl.fcntl(lifeline, _F_SETSIG, wire.INTERRUPT_SIGNAL)
            fcntl.fcntl(lifeline, _F_SETOWN_EX, struct.pack("ii", _F_OWNER_TID, os.getpid()))
            fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_NONBLOCK | (os.O_ASYNC if wanted else 0))


def _open_pipes() -> list[int]:
    """Outsiders may hold these too."""
    found = []
    for name in os.listdir("/dev/fd") if os.path.isdir("/dev/fd") else ():
        with suppress(OSError):
            status = os.fstat(int(name))
            if stat.S_ISFIFO(status.st_mode) or stat.S_ISSOCK(status.st_mode):
                found.append(status.st_ino)
    return found


def install_agent(folder: str, watcher: int, environment: pytest.MonkeyPatch) -> None:
    """Under `harness run` it is there already, and only turns to the new folder."""
    path = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry and entry != BOOT_FOLDER]
    environment.setenv("PYTHONPATH", os.pathsep.join([BOOT_FOLDER, *path]))
    environment.setenv(wire.FOLDER_VARIABLE, folder)
    environment.setenv(wire.SUPERVISOR_VARIABLE, str(watcher))
    boot = ModuleType("_harness_boot")
    boot.__file__ = os.path.join(BOOT_FOLDER, "sitecustomize.py")
    SourceFileLoader(boot.__name__, boot.__file__).exec_module(boot)
    boot.load_agent().install(folder)
    # Loaded during a test, it would keep that test's mocks for good.
    sys.modules["_harness_agent.requests"].preload()
