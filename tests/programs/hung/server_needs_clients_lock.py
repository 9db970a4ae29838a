# expect: hung lock_cycle
# waits: pipe_read lock
import socket
import threading

lock = threading.Lock()


def answer(connection):
    with lock:
        connection.sendall(b"hello")


def serve():
    connection, _ = listener.accept()
    threading.Thread(target=answer, args=(connection,)).start()
    threading.Event().wait()


listener, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
listener.bind("")
listener.listen()
threading.Thread(target=serve).start()
with lock:
    client.connect(listener.getsockname())
    client.recv(5)
