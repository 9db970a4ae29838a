"""The append-only record that every process of the tree writes for the supervisor."""

from __future__ import annotations

import faulthandler
import fcntl
import marshal
import os

from . import protocol
from .unfaked import Real

folder = ""
_descriptor = -1
_identity = (0, 0)
_faults = -1


def open_in(path: str) -> None:
    global folder
    folder = path
    _open_journal()
    open_faults()


def _open_high(name: str) -> int:
    low = Real.open(f"{folder}/{name}", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        return Real.fcntl(low, fcntl.F_DUPFD_CLOEXEC, protocol.HIGH_DESCRIPTOR)
    finally:
        Real.close(low)


def _open_journal() -> None:
    global _descriptor, _identity
    _descriptor = _open_high(protocol.JOURNAL)
    status = Real.fstat(_descriptor)
    _identity = (status.st_dev, status.st_ino)


def _is_open() -> bool:
    """Daemons close every descriptor, and the number may be another file's by now."""
    try:
        status = Real.fstat(_descriptor)
    except OSError:
        return False
    return (status.st_dev, status.st_ino) == _identity


def open_faults() -> None:
    """Send the stacks of a crash, or of a request, to a file of this process's own."""
    global _faults
    fresh = _open_high(protocol.FAULTS.format(pid=Real.getpid()))
    if _faults >= 0 and _is_open():
        Real.dup2(fresh, _faults, inheritable=False)
        Real.close(fresh)
        return
    _faults = fresh
    if not faulthandler.is_enabled():
        faulthandler.enable(_faults)
    faulthandler.register(protocol.STACKS_SIGNAL, _faults)


def write(event: str, **facts: object) -> None:
    data = marshal.dumps(dict(facts, event=event, pid=Real.getpid(), time=Real.monotonic()), 2)
    try:
        if not _is_open():
            _open_journal()
        Real.write(_descriptor, len(data).to_bytes(4, "little") + data)
    except OSError:  # the run is over and its folder gone; the program must not notice
        pass
