"""`harness doctor`: try each ability on a real deadlock, and say how to enable those that fail."""

from __future__ import annotations

import json
import os
import platform
import subprocess
import sys
import tempfile
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

import psutil

from ..agent.cpython import versions
from ..builds.spec import CURRENT, Spec
from ..config import Config
from ..inspection.linux import procfs
from ..inspection.native import libdw
from ..kit.outcome import Outcome
from ..model.results import CauseKind, Result
from ..model.targets import Command
from ..reporting.plain import for_terminal
from ..running.runner import Options, Runner
from .status import FINDING, OK

_DEADLOCK = "import threading; lock = threading.Lock()\nwith lock: lock.acquire()"
_NATIVE = "import ctypes; c = ctypes.CDLL(None); m = ctypes.create_string_buffer(64)\nwhile 1: c.pthread_mutex_lock(m)"
_EVENT_LOOP = "import asyncio; loop = asyncio.new_event_loop(); loop.run_forever()"
_SOCKET_PAIR = "import socket; ends = socket.socketpair(); ends[0].recv(1)"
_DAEMON = "import os, time\nif not os.fork(): os.setsid(); time.sleep(10)"
_SUITE = """
import subprocess, threading
def test_deadlock(): threading.Event().wait()
def test_other_program(): subprocess.Popen(["cat"], stdin=subprocess.PIPE).wait()
"""
_YAMA = (
    "Such a test needs a deadline (--timeout). The watcher may not trace that program: set the sysctl "
    "kernel.yama.ptrace_scope to 0, or in Docker add --cap-add SYS_PTRACE."
)
_PTRACE = (
    "In Docker, add --cap-add SYS_PTRACE. Elsewhere, set the sysctl kernel.yama.ptrace_scope to 0 or 1, and check "
    "that no seccomp or AppArmor profile forbids ptrace."
)


def _try(source: str, *, native: bool = False) -> Result:
    runner = Runner(Config(os.getcwd()), Options(timeout=0.5 if procfs.unavailable() else 3, native=native))
    return runner.run(Command((sys.executable, "-c", source)), Spec(CURRENT))


def _try_the_plugin() -> tuple[set[str], str]:
    """The tests that were proven hung, and pytest's last words. Its watcher has fewer rights than `harness run`."""
    if procfs.unavailable():
        return set(), ""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    options = ["-pharness.plugin", "-ppytest_timeout", "--harness-watch", "--timeout=3", "--harness-json=report.json"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pytest.ini").touch()
        Path(folder, "test_it.py").write_text(_SUITE)
        argv, said = [sys.executable, "-m", "pytest", *options], "pytest did not end."
        with suppress(subprocess.TimeoutExpired, FileNotFoundError):
            done = subprocess.run(
                argv, cwd=folder, env=variables, capture_output=True, text=True, errors="replace", timeout=60
            )
            said = "".join(done.stderr.strip().splitlines()[-1:])
            results = json.loads(Path(folder, "report.json").read_bytes())["results"]
            return {one["target"].rpartition("::")[2] for one in results if one["outcome"] == Outcome.HUNG}, said
        return set(), said


def _try_native(no_proof: str) -> tuple[bool, str]:
    """Whether it works, and the advice if not."""
    result = _try(_NATIVE, native=True)
    works = any(process.recorded for process in result.evidence.processes)
    return works, result.message if result.outcome is Outcome.ERROR else no_proof


def _ends_daemons() -> bool:
    found = _try(_DAEMON).evidence.processes
    return bool(found) and not any(psutil.pid_exists(process.pid) for process in found)


def _about_native_frames(native: Result, no_proof: str) -> str:
    if libdw.load() is None:
        return "They need libdw, which pystack brings. Where that has no wheel, install your system's elfutils."
    return f"{' '.join(native.evidence.notes)} {no_proof}"


def examine(options: Namespace) -> int:
    """Exit status 0 if hangs can be proven, and 1 if only the deadline is left."""
    print(f"{platform.system()} {platform.release()} on {platform.machine()}, Python {platform.python_version()}\n")
    deadlock, native, loop = _try(_DEADLOCK), _try(_NATIVE), _try(_EVENT_LOOP)
    pair, (watched, pytest_said) = _try(_SOCKET_PAIR), _try_the_plugin()
    proven = deadlock.outcome is Outcome.HUNG
    no_proof = "Proofs need Linux on x86-64 or aarch64; a container will do." if procfs.unavailable() else _PTRACE
    native_frames = any(thread.native_frames for process in native.evidence.processes for thread in process.threads)
    checks = [
        (
            "Look inside this interpreter: holders of locks, proofs beside heartbeats, searches",
            versions.IS_KNOWN,
            f"The agent knows CPython {versions.KNOWN_RANGE}, not {versions.NAME}. Test one of those with --build.",
        ),
        ("Prove hangs", proven, f"{deadlock.message} {no_proof}"),
        (
            "Name causes, with Python stacks",
            deadlock.cause is not None and deadlock.cause.kind is CauseKind.SELF_WAIT,
            " ".join(deadlock.evidence.notes) or deadlock.message,
        ),
        ("Prove hangs in native code, whose alarms only ptrace shows", native.outcome is Outcome.HUNG, no_proof),
        (
            "Prove hangs in event loops",
            loop.outcome is Outcome.HUNG,
            f"{loop.message} Load the kernel module unix_diag." if proven else no_proof,
        ),
        ("Prove hangs on socket pairs", pair.outcome is Outcome.HUNG, f"{pair.message} {no_proof}"),
        ("Prove hangs under pytest --harness-watch", "test_deadlock" in watched, f"{pytest_said} {no_proof}"),
        (
            "Prove there that a test waits in vain for a program other than Python",
            "test_other_program" in watched,
            _YAMA if "test_deadlock" in watched else no_proof,
        ),
        ("Show native frames", native_frames, _about_native_frames(native, no_proof)),
        ("Follow native threads with --native", *_try_native(no_proof)),
        ("End daemons that leave their session", _ends_daemons(), "Only Linux lets the harness adopt and find them."),
    ]
    for ability, works, advice in checks:
        print(for_terminal(f"{'yes' if works else 'NO '}  {ability}" + ("" if works else f"\n     {advice.strip()}")))
    return OK if proven else FINDING
