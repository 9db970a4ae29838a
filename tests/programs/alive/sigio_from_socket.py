"""Corked loopback data arrives late and raises SIGIO; the waker is a descriptor that nobody waits on."""

import fcntl
import os
import signal
import socket
import threading

with socket.create_server(("127.0.0.1", 0)) as server:
    left = socket.create_connection(server.getsockname())
    right, _ = server.accept()
left.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)  # delays each byte by 200 ms
arrived = threading.Lock()
arrived.acquire()
signal.signal(signal.SIGIO, lambda *_: arrived.release())
fcntl.fcntl(right, fcntl.F_SETOWN, os.getpid())
fcntl.fcntl(right, fcntl.F_SETFL, os.O_ASYNC)

for _ in range(2):
    left.send(b"x")
    arrived.acquire()
    right.recv(1)
signal.signal(signal.SIGIO, signal.SIG_IGN)
