# expect: hung self_wait
# waits: pipe_read
import socket
import socketserver
import threading


def ask(address):
    return socket.create_connection(address).recv(1)


class Handler(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.sendall(ask(self.server.server_address))


server = socketserver.TCPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever).start()
ask(server.server_address)
