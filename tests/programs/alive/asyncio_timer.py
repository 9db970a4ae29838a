"""A future is set by a loop timer; only epoll's timeout argument tells this from a future nobody sets."""

import asyncio


async def main():
    loop = asyncio.get_running_loop()
    future = loop.create_future()
    loop.call_later(0.3, future.set_result, None)
    await future


asyncio.run(main())
