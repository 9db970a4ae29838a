"""`harness doctor`: try each ability on a real deadlock, and say how to enable those that fail."""

from __future__ import annotations

import os
import platform
import sys

from ..builds.spec import CURRENT, Spec
from ..config import Config
from ..inspection import procfs
from ..kit.outcome import Outcome
from ..reporting.plain import for_terminal
from ..results import CauseKind, Result
from ..runner import Options, Runner
from ..targets import Command
from .status import FINDING, OK

_DEADLOCK = "import threading; lock = threading.Lock()\nwith lock: lock.acquire()"
_NATIVE = "import ctypes; c = ctypes.CDLL(None); m = ctypes.create_string_buffer(64)\nwhile 1: c.pthread_mutex_lock(m)"
_EVENT_LOOP = "import asyncio; loop = asyncio.new_event_loop(); loop.run_forever()"
_PTRACE = (
    "In Docker, add --cap-add SYS_PTRACE. Elsewhere, set the sysctl kernel.yama.ptrace_scope to 0 or 1, and check "
    "that no seccomp or AppArmor profile forbids ptrace."
)


def _try(source: str) -> Result:
    runner = Runner(Config(os.getcwd()), Options(timeout=0.5 if procfs.unavailable() else 3))
    return runner.run(Command((sys.executable, "-c", source)), Spec(CURRENT))


def examine() -> int:
    """Exit status 0 if hangs can be proven, and 1 if only the deadline is left."""
    print(f"{platform.system()} {platform.release()} on {platform.machine()}, Python {platform.python_version()}\n")
    deadlock, native, loop = _try(_DEADLOCK), _try(_NATIVE), _try(_EVENT_LOOP)
    proven = deadlock.outcome is Outcome.HUNG
    no_proof = "Proofs need Linux on x86-64 or aarch64; a container will do." if procfs.unavailable() else _PTRACE
    native_frames = any(thread.native_frames for process in native.evidence.processes for thread in process.threads)
    checks = [
        ("Prove hangs", proven, f"{deadlock.message} {no_proof}"),
        (
            "Name causes, with Python stacks",
            deadlock.cause is not None and deadlock.cause.kind is CauseKind.SELF_WAIT,
            " ".join(deadlock.evidence.notes) or deadlock.message,
        ),
        (
            "Rule out alarms that native code set",
            proven and not deadlock.evidence.assumptions,
            f"{' '.join(deadlock.evidence.assumptions)} {_PTRACE}" if proven else no_proof,
        ),
        (
            "Prove hangs in event loops",
            loop.outcome is Outcome.HUNG,
            f"{loop.message} Load the kernel module unix_diag." if proven else no_proof,
        ),
        ("Show native frames", native_frames, f"{' '.join(native.evidence.notes)} {no_proof}"),
        (
            "End daemons that leave their session",
            os.path.exists(f"/proc/self/task/{os.getpid()}/children"),
            "Only Linux lets the harness adopt and find them.",
        ),
    ]
    for ability, works, advice in checks:
        print(for_terminal(f"{'yes' if works else 'NO '}  {ability}" + ("" if works else f"\n     {advice.strip()}")))
    return OK if proven else FINDING
