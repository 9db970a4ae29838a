# expect: timed_out peer_wait
import asyncio


async def serve(reader, writer):
    writer.write(await reader.readline())


async def main():
    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
    writer.write(b"a line without its end")
    await reader.readline()


asyncio.run(main())
