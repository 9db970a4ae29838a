# expect: hung self_wait
# waits: event_loop
# at: await lock.acquire()
import asyncio


async def main():
    lock = asyncio.Lock()
    async with lock:
        await lock.acquire()


asyncio.run(main())
