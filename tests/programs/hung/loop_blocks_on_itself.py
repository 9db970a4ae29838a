# expect: hung self_wait
import asyncio


async def main():
    asyncio.run_coroutine_threadsafe(asyncio.sleep(0), asyncio.get_event_loop()).result()


asyncio.run(main())
