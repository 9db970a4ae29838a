# expect: hung owner_exited
import asyncio


async def load(lock):
    await lock.acquire()
    int("not a number")
    lock.release()


async def main():
    lock = asyncio.Lock()
    loader = asyncio.ensure_future(load(lock))
    await asyncio.wait([loader])
    async with lock:
        pass


asyncio.run(main())
