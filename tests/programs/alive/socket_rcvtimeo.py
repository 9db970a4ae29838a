"""A blocking recv on a socket pair ends by SO_RCVTIMEO; the timeout is in neither the call nor /proc."""

import socket
import struct

left, right = socket.socketpair()
left.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 0, 300_000))
try:
    left.recv(1)
except BlockingIOError:
    pass
