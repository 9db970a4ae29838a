# expect: hung pool_exhausted
import asyncio


async def fetch(slots, depth):
    async with slots:
        await asyncio.sleep(0)
        if depth:
            await fetch(slots, depth - 1)


async def main():
    slots = asyncio.Semaphore(2)
    await asyncio.gather(fetch(slots, 1), fetch(slots, 1))


asyncio.run(main())
