"""The methods of sockets. Those of an SSL socket wait in native code, where the scheduler can only notice a stall."""

from __future__ import annotations

import _socket
from select import POLLIN

from ...core.interfaces import Meeting
from ...core.operations import SOCKET
from . import streams, things
from .steps import Visit, hook_methods

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .steps import Hook

__tracebackhide__ = True

_FLAGS_AT = {"recv": 1, "recv_into": 2, "recvfrom": 1, "recvfrom_into": 2, "recvmsg": 2, "recvmsg_into": 2}
_OTHERS = {
    "bind": "binds",
    "listen": "listens on",
    "connect": "connects",
    "connect_ex": "connects",
    "sendto": "writes",
    "sendmsg": "writes",
    "shutdown": "shuts down",
    "close": "closes",
}


def _meeting(verb: str) -> Meeting:
    return Meeting(verb, SOCKET, (things.touch(things.SOCKETS, writes=True),))


def _receiving(verb: str, flags_at: int) -> Hook:
    def hook(visit: Visit, real: Any, socket: Any, *args: Any, **kwargs: Any) -> Any:
        flags, meeting = args[flags_at] if len(args) > flags_at else kwargs.get("flags", 0), _meeting(verb)
        waits = socket.gettimeout() != 0 and socket.fileno() >= 0 and not flags & _socket.MSG_DONTWAIT
        visit.step(meeting)
        has_input = waits and visit.wait_until(streams.readiness(socket.fileno(), POLLIN), socket.gettimeout(), meeting)
        if waits and not has_input and visit.seconds_left == 0:
            raise _socket.timeout("timed out")
        return visit.finish(meeting, lambda: real(socket, *args, **kwargs))

    return hook


def _sending(send: Any) -> Hook:
    def hook(visit: Visit, real: Any, socket: Any, *args: Any) -> Any:
        meeting, is_all = _meeting("writes"), real is not send
        if socket.gettimeout() is not None or len(args) != 1 or not streams.is_plain_data(args[0]) or not args[0]:
            return visit.do(meeting, lambda: real(socket, *args))

        def send_all() -> int | None:
            data = bytes(args[0])
            done = streams.write_in_parts(
                visit, socket.fileno(), data, meeting, lambda part: send(socket, part, _socket.MSG_DONTWAIT)
            )
            rest = real(socket, data[done:]) if done < len(data) else 0
            return None if is_all else done + rest

        return visit.do(meeting, send_all)

    return hook


def _other(verb: str) -> Hook:
    def hook(visit: Visit, real: Any, socket: Any, *args: Any) -> Any:
        return visit.do(_meeting(verb) if socket.fileno() >= 0 else None, lambda: real(socket, *args))

    return hook


def install() -> None:
    sending = _sending(_socket.socket.send)
    hooks = {name: _receiving("reads", at) for name, at in _FLAGS_AT.items()}
    hooks.update({name: _other(verb) for name, verb in _OTHERS.items()})
    hook_methods(_socket.socket, {**hooks, "_accept": _receiving("accepts on", 0), "send": sending, "sendall": sending})
