# expect: hung peer_wait
# waits: pipe_read pipe_read
# at: select.select([client], [], [])
import select
import socket
import threading


def serve(listener):
    listener.accept()[0].makefile("rb").readline()


listener = socket.create_server(("127.0.0.1", 0))
threading.Thread(target=serve, args=(listener,)).start()
client = socket.create_connection(listener.getsockname())
client.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
client.sendall(b"hello")
select.select([client], [], [])
