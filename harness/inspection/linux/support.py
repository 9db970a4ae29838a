"""Whether this machine allows a proof at all."""

import os

from . import syscalls


def unavailable() -> str:
    """Why no hang can be proven on this machine, or nothing."""
    own = f"/proc/self/task/{os.getpid()}"
    if os.environ.get("HARNESS_NO_PROC"):
        return "HARNESS_NO_PROC is set"
    if not os.path.exists(own):
        return "this system has no /proc"
    if not syscalls.NAMES:
        return f"the system calls of {syscalls.MACHINE} processors are not known"
    missing = [name for name in ("syscall", "children") if not os.path.exists(f"{own}/{name}")]
    return f"this kernel has no /proc/PID/task/TID/{missing[0]}" if missing else ""
