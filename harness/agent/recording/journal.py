"""The append-only record that every process of the tree writes for the supervisor."""

from __future__ import annotations

import errno
import faulthandler
import os

from .. import wire
from ..cpython import crash_dump, versions
from ..originals import Real
from ..wire import records
from . import containment
from .containment import contained

folder = ""


class _File:
    """One of the agent's descriptors. Daemons close them all, and the number may be another file's by now."""

    def __init__(self) -> None:
        self.number, self._identity = -1, (0, 0)

    def is_open(self) -> bool:
        try:
            status = Real.fstat(self.number)
        except OSError as error:
            if error.errno != errno.EBADF:  # such as the TimeoutError of an alarm's handler
                raise
            return False
        return (status.st_dev, status.st_ino) == self._identity

    def open(self, name: str) -> None:
        low = Real.open(f"{folder}/{name}", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            if self.is_open():
                Real.dup2(low, self.number, inheritable=False)
            else:  # out of the way, so that the program's own files get the numbers that they always got
                self.number = Real.fcntl(low, wire.DUPLICATE_DESCRIPTOR, wire.high_descriptor())
            status = Real.fstat(low)
            self._identity = status.st_dev, status.st_ino
        finally:
            Real.close(low)


_journal, _faults = _File(), _File()
_reports_crashes = not faulthandler.is_enabled()


def open_in(path: str) -> None:
    global folder
    containment.open_gaps(path)
    folder = path
    _journal.open(wire.JOURNAL)
    open_faults()


@contained("the stacks of a crash")
def open_faults() -> None:
    """Send the stacks of a crash, or of a request, to a file of this process's own."""
    was_open = _faults.is_open()
    if not was_open and _faults.number >= 0:  # the next step may fail, and the number is the program's now
        _faults.number = -1
        faulthandler.unregister(wire.STACKS_SIGNAL)
        if _reports_crashes:
            faulthandler.disable()
    _faults.open(wire.FAULTS.format(pid=Real.getpid()))
    if not was_open:
        if _reports_crashes:
            faulthandler.enable(_faults.number)
        if versions.FAULTHANDLER_GIVES_LINES:
            faulthandler.register(wire.STACKS_SIGNAL, _faults.number)
        crash_dump.install()
    crash_dump.write_to(f"{folder}/{wire.CRASH.format(pid=Real.getpid())}")


def _append(event: records.Event) -> None:
    frame = wire.encode(event._replace(pid=Real.getpid(), time=Real.monotonic()))
    if not _faults.is_open():
        open_faults()
    if not _journal.is_open():
        _journal.open(wire.JOURNAL)
    if Real.write(_journal.number, frame) < len(frame):
        Real.write(_journal.number, frame[:1])  # raises the reason; a bare start of a frame harms no reader
        raise EOFError


def write(event: records.Event) -> None:
    contained(*event.gap)(_append)(event)


def tell(topic: str, **facts: object) -> None:
    """A message gets through even where the explorer has replaced `write`."""
    contained(*records.Message.gap)(_append)(records.Message(topic=topic, facts=facts))
