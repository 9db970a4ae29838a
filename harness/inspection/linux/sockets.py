"""What /proc does not say about a socket: its peer, and whether data is on its way. The kernel's sock_diag tells."""

from __future__ import annotations

import socket
import struct
import time
from collections.abc import Iterator
from dataclasses import dataclass

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY = 4, 20
_REQUEST, _DUMP, _ANY = 1, 0x300, 0xFFFFFFFF
_SHOW_NAME_PEER_AND_QUEUE, _NAME, _PEER, _QUEUE = 13, 0, 2, 3
_TCP_INFO, _MEMORY_INFO = 2, 7
_ESTABLISHED, _LISTENING = 1, 10
_TCP_STATES = sum(1 << state for state in (_ESTABLISHED, 4, 5, 8, 9, 11, _LISTENING))  # the others are half closed
_PROBE_TIMER = 4
_MAPPED = bytes(10) + b"\xff\xff"  # how IPv6 writes an IPv4 address
_TRAVEL_SECONDS = 0.02
_MOST_STALLS = 1000

Address = tuple[bytes, int]


@dataclass(frozen=True, slots=True)
class Unix:
    peer: int  # an inode. It is 0 if there is none, or if the connection has not been accepted.
    open_to_all: bool  # it has a name, at which anybody can connect or send
    listens: bool
    unaccepted: tuple[int, ...]  # the inodes of a listener's waiting clients


@dataclass(frozen=True, slots=True)
class Tcp:
    inode: int  # 0 until it is accepted, and once it is closed
    state: int
    local: Address
    remote: Address
    unread: int
    unconfirmed: int  # bytes that were written and that the peer has not acknowledged, sent or not
    shut_out: bool  # all of those wait for the peer's window to open
    buffer: int  # for receiving
    last_answer: float  # when the peer last acknowledged something

    @property
    def listens(self) -> bool:
        return self.state == _LISTENING

    @property
    def unaccepted(self) -> bool:
        return self.state == _ESTABLISHED and not self.inode


def _ask(request: bytes, flags: int) -> Iterator[bytes]:
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(struct.pack("IHHII", 16 + len(request), _SOCK_DIAG_BY_FAMILY, flags, 0, 0) + request)
        while True:
            answer, position = kernel.recv(65536), 0
            while position < len(answer):
                length, kind = struct.unpack_from("IH", answer, position)
                if kind != _SOCK_DIAG_BY_FAMILY:  # the end, or an error
                    return
                yield answer[position + 16 : position + length]
                position += (length + 3) & ~3
            if not flags & _DUMP:
                return


def _attributes(message: bytes, position: int) -> dict[int, bytes]:
    found = {}
    while position + 4 <= len(message):
        length, kind = struct.unpack_from("HH", message, position)
        found[kind] = message[position + 4 : position + length]
        position += max((length + 3) & ~3, 4)
    return found


def unix(inode: int) -> Unix | None:
    request = struct.pack("BBHIIIII", socket.AF_UNIX, 0, 0, _ANY, inode, _SHOW_NAME_PEER_AND_QUEUE, _ANY, _ANY)
    for message in list(_ask(request, _REQUEST)):
        found, connected = _attributes(message, 16), message[1] != socket.SOCK_DGRAM and message[2] == _ESTABLISHED
        (peer,) = struct.unpack("I", found.get(_PEER, bytes(4)))
        clients = tuple(memoryview(found.get(_QUEUE, b"")).cast("I"))
        return Unix(peer, _NAME in found and not connected, message[2] == _LISTENING, clients)
    return None


def all_tcp() -> list[Tcp]:
    """The listeners and connections of this network namespace. The kernel cannot look one up by its inode."""
    wanted = 1 << _TCP_INFO - 1 | 1 << _MEMORY_INFO - 1
    families = socket.AF_INET, socket.AF_INET6
    requests = [struct.pack("BBBBI48x", family, socket.IPPROTO_TCP, wanted, 0, _TCP_STATES) for family in families]
    return [_tcp(message) for request in requests for message in _ask(request, _REQUEST | _DUMP)]


def _tcp(message: bytes) -> Tcp:
    family, state, timer = message[:3]
    port, remote_port, *hosts = struct.unpack_from("!HH16s16s", message, 4)
    host, remote_host = (_MAPPED + one[:4] if family == socket.AF_INET else one for one in hosts)
    unread, unconfirmed, _, inode = struct.unpack_from("4I", message, 56)
    found = _attributes(message, 72)
    # An old kernel's tcp_info is shorter. What it lacks reads as a number that is not 0.
    on_the_way, quiet_ms, window = struct.unpack_from("24xI28xI168xI", found.get(_TCP_INFO, b"").ljust(232, b"\xff"))
    (buffer,) = struct.unpack_from("4xI", found.get(_MEMORY_INFO, bytes(8)))
    shut_out = timer == _PROBE_TIMER and not on_the_way and not window
    local, remote, answered = (host, port), (remote_host, remote_port), time.monotonic() - quiet_ms / 1000
    return Tcp(inode, state, local, remote, unread, unconfirmed, shut_out, buffer, answered)


_stalls: dict[tuple[object, ...], float] = {}  # when each was first seen


def may_deliver(sender: Tcp, receiver: Tcp) -> bool:
    """Whether the kernel may still move data by itself, as it does after a cork, a loss or a delayed acknowledgement.

    A sender that is shut out probes the window, which can have opened unannounced. So the receiver must have answered
    one probe since its buffer last changed.
    """
    if not sender.shut_out:
        return sender.unconfirmed > 0
    if len(_stalls) > _MOST_STALLS:
        del _stalls[next(iter(_stalls))]
    since = _stalls.setdefault((sender.inode, sender.unconfirmed, receiver.unread, receiver.buffer), time.monotonic())
    return sender.last_answer < since + _TRAVEL_SECONDS
