"""Both ends of a loopback connection sit in untimed reads while the kernel's cork timer holds the data."""

import os
import socket

with socket.create_server(("127.0.0.1", 0)) as server:
    left = socket.create_connection(server.getsockname())
    right, _ = server.accept()
for end in (left, right):
    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)  # delays each byte by 200 ms

pid = os.fork()
for _ in range(2):
    if pid == 0:
        right.send(right.recv(1))
    else:
        left.send(b"x")
        assert left.recv(1) == b"x"
if pid == 0:
    right.recv(1)
    os._exit(0)
left.send(b"x")
os.waitpid(pid, 0)
