"""A client and a server thread talk over loopback."""

import socket
import threading

s = socket.socket()
s.bind(("127.0.0.1", 0))
s.listen()


def serve():
    c, _ = s.accept()
    with c:
        c.sendall(c.recv(4).upper())


t = threading.Thread(target=serve)
t.start()
with socket.create_connection(s.getsockname(), timeout=5) as c:
    c.sendall(b"ping")
    assert c.recv(4) == b"PING"
t.join(5)
assert not t.is_alive()
s.close()
