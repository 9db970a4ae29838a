"""How a record, or plain data, crosses from one process to another, through a pipe or a file that many append to.

A frame is a start byte, the body's length in eight hexadecimal digits, and the body: marshalled data, in which the
start byte is escaped. So a frame that a full disk has cut short spoils no other.
"""

from __future__ import annotations

from ..originals import Real
from .record import pack, unpack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_START, _ESCAPE = b"\xf5", b"\xf6"  # UTF-8 has neither
_HEADER = 9


def encode(message: Any) -> bytes:
    """In marshal's version 2, which every CPython reads."""
    body = Real.dumps(pack(message), 2).replace(_ESCAPE, _ESCAPE + b"0").replace(_START, _ESCAPE + b"1")
    return b"%b%08x%b" % (_START, len(body), body)


def _load(body: bytes) -> Any:
    return unpack(Real.loads(body.replace(_ESCAPE + b"1", _START).replace(_ESCAPE + b"0", _ESCAPE)))


def decode(data: bytes) -> tuple[list[Any], bytes]:
    """The whole messages in `data`, and the frame at its end if that is still being written."""
    messages, rest = [], b""
    for frame in data.split(_START)[1:]:
        rest = b""
        try:
            end = 8 + int(frame[:8] or b"0", 16)
            if len(frame) < end:
                rest = _START + frame
            else:
                messages.append(_load(frame[8:end]))
        except (EOFError, KeyError, ValueError, TypeError):  # not one of ours
            pass
    return messages, rest


def send(descriptor: int, message: Any) -> None:
    data = encode(message)
    while data:
        data = data[Real.write(descriptor, data) :]


def receive(descriptor: int) -> Any:
    """The next message in a pipe, or None at its end. Whatever follows the message stays in the pipe."""
    header = _read(descriptor, _HEADER)
    body = header and _read(descriptor, int(header[1:], 16))
    return _load(body) if body else None


def _read(descriptor: int, size: int) -> bytes:
    data = b""
    while len(data) < size:
        more = Real.read(descriptor, size - len(data))
        if not more:
            return b""
        data += more
    return data
