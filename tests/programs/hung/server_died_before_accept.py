# expect: hung worker_exited
# waits: pipe_read
# at: greeting = settings["greeting"]
import socket
import threading


def serve(settings):
    greeting = settings["greeting"]
    listener.accept()[0].sendall(greeting)


listener = socket.create_server(("127.0.0.1", 0))
threading.Thread(target=serve, args=({},)).start()
socket.create_connection(listener.getsockname()).recv(1)
