"""The file of a schedule's events, and the bell by which one process wakes another.

Each use opens what it needs, and closes it again. So the program's own files get the numbers that they always got, and
a daemon may close all its descriptors.
"""

from __future__ import annotations

import os
from contextlib import suppress
from fcntl import LOCK_EX
from os import mkfifo, pread, unlink
from select import POLLIN, poll

from .... import wire
from ....originals import Real
from ....recording import journal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .events import Event

_EVENTS = "meetings"
_CHUNK = 1 << 16


def _open(name: str, flags: int) -> int:
    return Real.open(f"{journal.folder}/{name}", flags, 0o600)


def clear() -> None:
    """To truncate the file would make ext4 write it to the disk."""
    with suppress(FileNotFoundError):
        unlink(f"{journal.folder}/{_EVENTS}")


class Board:
    """As a context manager it has the file open."""

    def __init__(self) -> None:
        self._descriptor, self._offset = -1, 0

    def __enter__(self) -> Board:
        self._descriptor = _open(_EVENTS, os.O_RDWR | os.O_APPEND | os.O_CREAT)
        return self

    def lock(self) -> None:
        """Until it is closed, nobody else adds an event."""
        Real.flock(self._descriptor, LOCK_EX)

    def __exit__(self, *_: object) -> None:
        Real.close(self._descriptor)

    def news(self) -> list[Event]:
        """The events that this process has neither read nor written."""
        data = more = pread(self._descriptor, _CHUNK, self._offset)
        while len(more) == _CHUNK:
            more = pread(self._descriptor, _CHUNK, self._offset + len(data))
            data += more
        events, unfinished = wire.decode(data) if data else ([], b"")
        self._offset += len(data) - len(unfinished)
        return events

    def add(self, event: Event) -> None:
        frame = wire.encode(event)
        self._offset += len(frame)
        while frame:
            frame = frame[Real.write(self._descriptor, frame) :]


class Bell:
    """As a context manager it listens. A ring before that is lost, so its owner reads the board only afterwards."""

    def __init__(self, actor: str) -> None:
        self._name = f"bell-{actor}"

    def __enter__(self) -> Bell:
        try:
            self._descriptor = _open(self._name, os.O_RDWR | os.O_NONBLOCK)
        except FileNotFoundError:
            mkfifo(f"{journal.folder}/{self._name}", 0o600)
            return self.__enter__()
        self._poll = poll()
        self._poll.register(self._descriptor, POLLIN)
        return self

    def __exit__(self, *_: object) -> None:
        Real.close(self._descriptor)

    def wait(self, seconds: float) -> None:
        if self._poll.poll(seconds * 1000):
            Real.read(self._descriptor, _CHUNK)

    def ring(self) -> None:
        try:
            descriptor = _open(self._name, os.O_RDWR | os.O_NONBLOCK)  # With a reader of its own it gets no SIGPIPE.
        except FileNotFoundError:
            return
        Real.write(descriptor, b"!")
        Real.close(descriptor)
