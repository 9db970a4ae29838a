"""Nobody reads, and the kernel ends the write by itself, later than a proof would have come."""

import contextlib
import socket

with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()) as client:
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 3000)
    with contextlib.suppress(TimeoutError):
        client.sendall(bytes(50_000_000))
