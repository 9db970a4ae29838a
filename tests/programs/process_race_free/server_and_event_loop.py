"""An event loop talks to a forked server, and waits for a Python that it has started."""

import asyncio
import os
import socket
import sys


async def main(address):
    reader, writer = await asyncio.open_connection(*address)
    writer.write(b"ping")
    assert await asyncio.wait_for(reader.read(), 60) == b"PING"
    writer.close()
    child = await asyncio.create_subprocess_exec(sys.executable, "-c", "print(1)", stdout=asyncio.subprocess.PIPE)
    assert (await child.communicate())[0] == b"1\n"


with socket.socket() as listener:
    listener.bind(("127.0.0.1", 0))
    listener.listen()
    server = os.fork()
    if not server:
        listener.settimeout(60)
        connection, _ = listener.accept()
        connection.sendall(connection.recv(4).upper())
        os._exit(0)
    asyncio.run(main(listener.getsockname()))
assert os.waitpid(server, 0)[1] == 0
