"""What /proc does not say about a Unix socket: its peer, its name and its timeouts."""

from __future__ import annotations

import ctypes
import os
import socket
import struct

from . import syscalls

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


def has_timeout(pid: int, descriptor: int) -> bool:
    libc = ctypes.CDLL(None, use_errno=True)
    handle = os.pidfd_open(pid)
    try:
        copy = libc.syscall(syscalls.NUMBERS["pidfd_getfd"], handle, descriptor, 0)
    finally:
        os.close(handle)
    if copy < 0:
        raise OSError(ctypes.get_errno(), "its socket's timeouts cannot be read")
    # Not through socket.socket, which may switch the target's own socket to non-blocking.
    try:
        for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
            value, size = (ctypes.c_long * 2)(), ctypes.c_uint(16)
            if libc.getsockopt(copy, socket.SOL_SOCKET, option, value, ctypes.byref(size)) or any(value):
                return True
        return False
    finally:
        os.close(copy)
