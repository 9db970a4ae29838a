"""What /proc does not say about a Unix socket: its peer and its name."""

from __future__ import annotations

import socket
import struct

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY = 4, 20
_SHOW_NAME_AND_PEER, _NAME, _PEER = 5, 0, 2
_ANY = 0xFFFFFFFF


def unnamed_peer(inode: int) -> int | None:
    """The inode of this socket's peer, if this is a Unix socket with a peer and no name."""
    request = struct.pack("BBHIIIII", socket.AF_UNIX, 0, 0, _ANY, inode, _SHOW_NAME_AND_PEER, _ANY, _ANY)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(struct.pack("IHHII", 16 + len(request), _SOCK_DIAG_BY_FAMILY, 1, 0, 0) + request)
        answer = kernel.recv(8192)
    if struct.unpack_from("H", answer, 4)[0] != _SOCK_DIAG_BY_FAMILY:
        return None
    attributes, position = {}, 32
    while position + 4 <= len(answer):
        length, kind = struct.unpack_from("HH", answer, position)
        attributes[kind] = answer[position + 4 : position + length]
        position += max((length + 3) & ~3, 4)
    if _NAME in attributes or _PEER not in attributes:
        return None
    return int(struct.unpack("I", attributes[_PEER])[0])
