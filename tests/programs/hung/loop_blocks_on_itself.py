# expect: hung self_wait
# waits: future
# at: asyncio.run_coroutine_threadsafe(asyncio.sleep(0), asyncio.get_event_loop()).result()
import asyncio


async def main():
    asyncio.run_coroutine_threadsafe(asyncio.sleep(0), asyncio.get_event_loop()).result()


asyncio.run(main())
