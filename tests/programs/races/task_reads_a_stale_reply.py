"""A request that times out leaves its reply on the connection, and the next request takes that for its own."""

# expect: failed
import asyncio
import sys

FIXED = "fixed" in sys.argv[1:]


async def echo(reader, writer):
    async for line in reader:
        writer.write(line)
    writer.close()


async def ask(connection, line):
    connection[1].write(line)
    while True:
        reply = await connection[0].readline()
        if reply == line or not FIXED:
            return reply


async def main():
    server = await asyncio.start_server(echo, "127.0.0.1", 0)
    connection = await asyncio.open_connection(*server.sockets[0].getsockname())
    try:
        await asyncio.wait_for(ask(connection, b"first\n"), 0.3)
    except asyncio.TimeoutError:
        pass
    assert await ask(connection, b"second\n") == b"second\n"
    connection[1].write_eof()
    await connection[0].read()


asyncio.run(main())
