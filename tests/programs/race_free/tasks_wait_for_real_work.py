"""No timeout may fire because time jumped over a process, a thread in native code, or bytes on their way."""

import asyncio
import hashlib
import select
import socket


async def main():
    loop = asyncio.get_running_loop()
    child = await asyncio.create_subprocess_exec("sh", "-c", "sleep 0.01; echo done", stdout=asyncio.subprocess.PIPE)
    assert (await asyncio.wait_for(child.communicate(), 60))[0] == b"done\n"
    await asyncio.wait_for(loop.run_in_executor(None, select.select, [], [], [], 0.01), 60)
    await asyncio.wait_for(loop.run_in_executor(None, hashlib.pbkdf2_hmac, "sha1", b"a", b"b", 5000), 60)

    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        server.listen()
        _, writer = await asyncio.open_connection(*server.getsockname())
        reader, other = await asyncio.open_connection(sock=server.accept()[0])
        writer.write(bytes(1 << 20))
        await asyncio.wait_for(reader.readexactly(1 << 20), 60)
        writer.close()
        other.close()


asyncio.run(main())
